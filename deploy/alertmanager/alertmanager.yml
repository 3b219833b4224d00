# Nobody is paged until the receivers below are filled in. For example:
#
#   - name: engineer
#     webhook_configs: [{url: "https://pager.example.org/buildings"}]
#   - name: heartbeat
#     webhook_configs: [{url: "https://switch.example.org/ping", send_resolved: false}]
receivers:
  - name: engineer
  - name: operator
  - name: heartbeat

route:
  receiver: operator
  group_by: [alertname]
  routes:
    - receiver: engineer
      matchers: [team = engineer]
      group_by: [alertname, structure]
      group_wait: 0s
      group_interval: 1m
    - receiver: heartbeat
      matchers: [alertname = Heartbeat]
      group_wait: 0s
      group_interval: 1m
      repeat_interval: 50s  # checked once a group_interval, so this sends every minute
