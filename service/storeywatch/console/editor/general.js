// The editor's cards for the building as a whole, and for how it is monitored.

import { h } from "../dom.js";
import { ZONE } from "../format.js";
import { card } from "../ui/blocks.js";
import { field, ID_RULE, numberInput, selectInput, textInput } from "../ui/fields.js";

const TYPES = [
  [undefined, "Not given"],
  ["wood", "Wood"],
  ["steel_moment_frame", "Steel moment frame"],
  ["braced_steel", "Braced steel"],
  ["concrete_frame", "Concrete frame"],
  ["concrete_wall", "Concrete wall"],
  ["infill", "Frame with infill"],
  ["unreinforced_masonry", "Unreinforced masonry"],
];
const CODE_LEVELS = [
  [undefined, "Not given"],
  ["high", "High"],
  ["moderate", "Moderate"],
  ["low", "Low"],
  ["pre", "Before any code"],
];
const RECORDINGS = [
  ["continuous", "Continuous: it streams"],
  ["triggered", "Triggered: it hands in records"],
];
/** @type {[string, string, number | string, string][]} Key, label, default and meaning. */
const MONITOR = [
  [
    "threshold",
    "Damage threshold, %",
    5,
    "The loss of a storey's stiffness that counts as damage.",
  ],
  ["environmental_band", "Weather band, %", 10, "How far weather may move all storeys together."],
  ["trigger", "Event trigger, m/s²", 0.1, "The acceleration that opens an event."],
  ["silence", "Silence, s", 60, "A channel that sends nothing for this long raises an alert."],
  ["window", "Window, s", 60, "The samples in one assessment."],
  ["every", "Assess every, s", 30, "The time between assessments."],
  ["lateness", "Lateness, s", 5, "How long to wait for samples that come out of order."],
  ["retention", "Retention, s", 900, "How long raw samples are kept. Events keep their own."],
  [
    "test_interval",
    "Test record every, s",
    "never",
    "A triggered site that misses one raises an alert.",
  ],
];

const slug = (name) =>
  name
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-|-$/g, "")
    .slice(0, 64);

export function identityCard(draft, isNew) {
  const id = textInput(draft, "id", {
    required: true,
    readonly: !isNew,
    autocapitalize: "off",
    ...ID_RULE,
  });
  const name = textInput(draft, "name", { maxlength: 200 });
  draft.plan ??= [];
  draft.location ??= {};
  draft.recording ??= "continuous";
  let suggested = "";
  name.addEventListener("input", () => {
    if (isNew && id.value === suggested) id.value = draft.id = suggested = slug(name.value);
  });
  return card(
    "Building",
    null,
    h(
      "div.fields",
      field("Name", name),
      field("ID", id, "Letters, digits, - and _. It cannot change later."),
      field(
        "Address",
        textInput(draft.location, "address", { maxlength: 500 }),
        "It is printed on reports.",
      ),
      field(
        "Latitude, °",
        numberInput(draft.location, "latitude"),
        "Optional, for the map. South is negative.",
      ),
      field("Longitude, °", numberInput(draft.location, "longitude"), "West is negative."),
      field(
        "Time zone",
        textInput(draft, "timezone", { placeholder: "UTC" }),
        `Of files that state none, and of monthly reports. Yours is ${ZONE}.`,
      ),
      field("Recording", selectInput(draft, "recording", RECORDINGS)),
      field(
        "Plan along x, m",
        numberInput(draft.plan, 0),
        "Optional. It gives the drift at the edges.",
      ),
      field("Plan along y, m", numberInput(draft.plan, 1)),
      field(
        "Drift limit, %",
        numberInput(draft, "drift_limit", { percent: true }),
        "Optional. Drift over height that calls for an inspection.",
      ),
      field(
        "Type",
        selectInput(draft, "building_type", TYPES),
        "Gives the HAZUS drift limit where you set none.",
      ),
      field("Seismic code level", selectInput(draft, "code_level", CODE_LEVELS)),
      field(
        "Sample rate, Hz",
        numberInput(draft, "rate"),
        "Optional. For files that have no time column.",
      ),
    ),
  );
}

export function monitorCard(monitor) {
  const fields = MONITOR.map(([key, label, placeholder, help]) =>
    field(label, numberInput(monitor, key, { placeholder, percent: label.endsWith("%") }), help),
  );
  const details = h(
    "details",
    h("summary", "Thresholds and timing: the defaults suit most buildings"),
    h("div.fields", fields),
  );
  return card("Monitoring", null, details);
}
