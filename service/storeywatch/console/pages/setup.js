// The first day: which channels arrive, what looks wrong, and how to send samples.

import { get, now, SERVICE_URL, structurePath } from "../api.js";
import { h } from "../dom.js";
import { faultList, sensorBadge } from "../figures/sensors.js";
import { ago, counted, dateTime, NONE, placeOf, sentence, significant, siUnit } from "../format.js";
import { mayAdminister, session } from "../session.js";
import { button, card, copyable, hint, linkButton, notice, table } from "../ui/blocks.js";
import { banner, isBehind } from "../ui/condition.js";
import { buildingLink, buildingPage } from "./building.js";
import { channelsText, filesText, uploadButton } from "./records.js";
import { sensorChangesCard } from "./sensor-changes.js";
import { askForToken } from "./tokens.js";

export function setupPage(id) {
  return buildingPage(id, "Set-up", 4, async (structure, status) => {
    const setup = await get(`${structurePath(id)}/setup`);
    return [
      setup.misfit &&
        notice(
          h("strong", "The active baseline no longer fits, so nothing is being assessed. "),
          sentence(setup.misfit),
          " Undo that change, or ",
          h("a", { href: buildingLink(id, "/baselines") }, "commission again"),
          ".",
        ),
      (structure.recording === "triggered" ? recordVerdict : verdict)(status, setup),
      card(
        "Channels",
        [
          linkButton("Download the structure file", `${structurePath(id)}/structure.yaml`),
          mayAdminister() && linkButton("Edit the building", buildingLink(id, "/edit")),
        ],
        isBehind(status) &&
          notice(
            `The newest samples are stamped ${ago(status.clock)}. Unless this is a replay, check the logger's clock.`,
          ),
        arrivals(structure, status, setup),
        setup.end !== null &&
          hint(
            setup.record
              ? `Over the record from ${dateTime(setup.start)}, after scale and unit.`
              : `Over the minute to ${dateTime(setup.end)}, after scale and unit. The check uses no baseline.`,
          ),
      ),
      sendingCard(structure, status),
      sensorChangesCard(structure),
    ];
  });
}

function recordVerdict({ id }, { record, sensor_faults }) {
  const doubtful = new Set([...(record?.missing ?? []), ...sensor_faults.map((f) => f.channel)]);
  const how =
    "Upload one here, post it to the API, or have the recorder write to the watched folder.";
  return banner(
    doubtful.size ? "warning" : "plain",
    doubtful.size ? `Check ${counted(doubtful.size, "channel")}` : "This site hands in records",
    h("p", record ? `The last has ${channelsText(record)}, in ${filesText(record)}.` : how),
    record?.missing.length > 0 && h("p", `It lacks ${record.missing.join(", ")}.`),
    faultList(sensor_faults.filter((fault) => !record.missing.includes(fault.channel))),
    h("div.tools", uploadButton(id)),
  );
}

/** s. A refusal this recent may be of a logger that is still sending bad frames. */
const RECENT_REFUSAL = 120;

function verdict(status, { channels, sensor_faults, end, refusal, misfit }) {
  if (refusal && (refusal.time > status.heard || now() - refusal.time < RECENT_REFUSAL))
    return banner(
      "warning",
      status.receiving ? "A frame was refused" : "Frames arrive, but are refused",
      h("p.lead", sentence(refusal.message)),
      h(
        "p",
        `The last refusal was ${ago(refusal.time)}. Nothing in a refused frame is kept, so mend the logger or edit the building.`,
      ),
      faultList(sensor_faults),
    );
  if (end === null || !status.heard)
    return banner(
      "cannot_tell",
      "Waiting for samples",
      h("p", "Send some as shown below. This page updates by itself."),
    );
  if (!status.receiving)
    return banner(
      "cannot_tell",
      "No samples are arriving",
      h("p", `The last came ${ago(status.heard)}. Check the logger, its network and its token.`),
      faultList(sensor_faults),
    );
  const absent = channels.filter((channel) => !channel.samples).map((channel) => channel.name);
  const doubtful = new Set([...absent, ...sensor_faults.map((fault) => fault.channel)]);
  if (doubtful.size) {
    return banner(
      "warning",
      `Check ${counted(doubtful.size, "channel")}`,
      absent.length > 0 && h("p", `Nothing in the last minute from ${absent.join(", ")}.`),
      faultList(sensor_faults.filter((fault) => !absent.includes(fault.channel))),
    );
  }
  return banner(
    misfit ? "warning" : "no_change_seen",
    misfit ? "Every channel is arriving, but none is assessed" : "Every channel is arriving",
    h("p", "No sensor fault was seen. Check below that the rates and sizes are what you expect."),
    !status.baseline &&
      h(
        "div.tools",
        linkButton("Next: commission a baseline", buildingLink(status.id, "/baselines"), {
          class: "primary",
        }),
      ),
  );
}

function arrivals(structure, status, setup) {
  const faults = new Map(setup.sensor_faults.map((fault) => [fault.channel, fault.kind]));
  const arrived = new Map(setup.channels.map((channel) => [channel.name, channel]));
  const rows = structure.channels.map((channel) => {
    const { samples, rate, offset, rms, peak } = arrived.get(channel.name) ?? {};
    const size = (value) => (samples ? `${significant(value)} ${siUnit(channel.unit)}` : NONE);
    const isRecorded = setup.record?.files.some((file) => file.channels.includes(channel.name));
    const sound = isRecorded ? "recorded" : status.receiving ? "ok" : "silent";
    const state = samples || isRecorded ? (faults.get(channel.name) ?? sound) : "waiting";
    return [
      h("strong", channel.name),
      sensorBadge(state),
      placeOf(channel),
      rate ? `${significant(rate, 4)} Hz` : NONE,
      size(offset),
      size(rms),
      size(peak),
    ];
  });
  return table(["Channel", "State", "Place", "Rate", "Offset", "RMS", "Peak"], rows);
}

function sendingCard({ id, channels, recording, rate = 100 }, { heard, last_record }) {
  const values = `{${channels
    .slice(0, 2)
    .map(({ name }) => `${JSON.stringify(name)}: [0.01, 0.02]`)
    .join(", ")}}`;
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const python = [
    "import time",
    "",
    "from storeywatch.client import Client",
    "",
    `with Client("${id}", url="${SERVICE_URL}", spool="spool") as client:`,
    `    client.send(${values}, start=time.time(), rate=${rate})`,
  ];
  const frame = `-d '{"start": '"$(date +%s)"${quoted(`, "rate": ${rate}, "channels": ${values}}`)}`;
  const curl = (route, body) =>
    [
      `curl ${quoted(`${SERVICE_URL}/${structurePath(id)}/${route}`)}`,
      session.protected && '-H "Authorization: Bearer $STOREYWATCH_TOKEN"',
      body,
    ]
      .filter(Boolean)
      .join(" \\\n  ");
  const way = (title, code) => [h("h3", title), copyable(code)];
  return card(
    "Sending samples",
    mayAdminister() &&
      session.protected &&
      button("Make a token for the logger", () =>
        askForToken([{ id }], { role: "ingest", name: `${id} logger` }),
      ),
    hint(
      "Values are in each channel's own unit, and times in Unix seconds. ",
      session.protected && "Set STOREYWATCH_TOKEN to the logger's token.",
    ),
    h(
      "details",
      { open: !heard && !last_record },
      h("summary", "Examples for this building"),
      recording === "triggered"
        ? way("Over HTTP", curl("records?name=record.csv", "--data-binary @record.csv"))
        : [
            way(
              "From a recorded file",
              `storeywatch replay record.csv --structure ${id} --url ${quoted(SERVICE_URL)}`,
            ),
            way("From Python, buffered through outages", python.join("\n")),
            way("Over HTTP", curl("samples", frame)),
          ],
    ),
  );
}
