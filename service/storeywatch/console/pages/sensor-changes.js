// Dated changes of a channel's scale, which keep a new or remounted sensor from looking like damage.

import { get, now, request, structurePath } from "../api.js";
import { h } from "../dom.js";
import { doubtfulDate, inForce } from "../editor/draft.js";
import { dateTime, localInput, NONE, significant, ZONE } from "../format.js";
import { mayAdminister } from "../session.js";
import { button, card, hint, table } from "../ui/blocks.js";
import { askToChange } from "../ui/change.js";
import { askToConfirm } from "../ui/dialog.js";
import { field, noteField, numberInput, selectInput, textInput } from "../ui/fields.js";

export function sensorChangesCard(structure) {
  const changes = structure.channels.flatMap(({ name, changes }) =>
    changes.map((change) => ({ name, ...change })),
  );
  const rows = changes
    .sort((a, b) => b.time - a.time)
    .map((change) => [
      h("strong", change.name),
      dateTime(change.time),
      significant(change.scale, 8),
      change.note || NONE,
      mayAdminister() && button("Remove", () => askToRemove(structure.id, change)),
    ]);
  return card(
    "Sensor changes",
    mayAdminister() && button("Record a change", () => askToRecord(structure)),
    rows.length > 0 && table(["Channel", "From", "Scale", "Note", ""], rows),
    hint(
      "When a sensor is replaced, turned round or recalibrated, record its new scale and the time. The baseline stays valid.",
    ),
  );
}

/** Reads the structure afresh, so as not to undo what someone else has saved meanwhile. */
async function rewrite(id, name, edit) {
  const structure = await get(structurePath(id));
  const channel = structure.channels.find((each) => each.name === name);
  channel.changes = edit(channel.changes);
  await request("PUT", structurePath(id), structure);
}

function askToRecord({ id, channels }) {
  const change = { name: channels[0].name, from: localInput(now()), scale: undefined, note: "" };
  const options = channels.map((channel) => [
    channel.name,
    `${channel.name} (scale now ${inForce(channel).scale})`,
  ]);
  const send = async () => {
    const time = new Date(change.from).getTime() / 1000;
    const doubt = doubtfulDate(time);
    if (doubt && !(await askToConfirm("Is the date right?", "Record it so", h("p", doubt))))
      throw new Error("check the date");
    const others = (changes) => changes.filter((each) => each.time !== time);
    return rewrite(id, change.name, (changes) => [
      ...others(changes),
      { time, scale: change.scale, note: change.note },
    ]);
  };
  const check = () => ({ scale: change.scale === 0 && "a scale cannot be zero" });
  askToChange(
    { title: "Record a sensor change", action: "Record", send, check, done: "Recorded" },
    field("Channel", selectInput(change, "name", options)),
    field(
      "From",
      textInput(change, "from", { type: "datetime-local", step: 1, required: true }),
      `In your time zone, ${ZONE}.`,
    ),
    field(
      "New scale",
      numberInput(change, "scale", { required: true }),
      "It replaces the old one. Change its sign for a sensor that now points the other way.",
    ),
    noteField(change, "What was done", 1000),
  );
}

function askToRemove(id, { name, time }) {
  const send = () =>
    rewrite(id, name, (changes) => changes.filter((change) => change.time !== time));
  askToChange(
    { title: "Remove the sensor change", action: "Remove", send, done: "Removed", grave: true },
    h("p", `Samples of ${name} from ${dateTime(time)} on will take the scale before it.`),
  );
}
