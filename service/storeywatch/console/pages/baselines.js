// A building's baselines: learn one, review it, activate it, or go back to an earlier one.

import { get, request, structurePath } from "../api.js";
import { h } from "../dom.js";
import { remarkText, sentence } from "../format.js";
import { mayAdminister } from "../session.js";
import { button, card, empty, facts, hint, linkButton, list, notice } from "../ui/blocks.js";
import { askToChange } from "../ui/change.js";
import { badge } from "../ui/condition.js";
import { field, noteField, signature } from "../ui/fields.js";
import { review } from "./baseline-review.js";
import { buildingLink, buildingPage } from "./building.js";
import {
  absorptionWarning,
  askToCommission,
  commissionProgress,
  isUnderway,
} from "./commission.js";

export function baselinesPage(id) {
  const path = structurePath(id);
  return buildingPage(id, "Baselines", 2, async (structure, status) => {
    // In this order, a finished commission is never shown without its baseline.
    const [latest] = (await get(`${path}/commissions`)).commissions;
    const found = await get(`${path}/baselines`);
    const commission = () => askToCommission(structure, status);
    const tools = mayAdminister() && [
      Boolean(status.heard) &&
        !isUnderway(latest) &&
        button("Commission", commission, !found.baselines.length && "primary"),
      button("Upload a file", () => askToUpload(path, status)),
    ];
    const log = found.activations.map((each) => [
      h("code", each.baseline),
      ` by ${remarkText(each)}`,
    ]);
    return [
      card(
        "Baselines",
        tools,
        !isUnderway(latest) && standing(found, status),
        latest && commissionProgress(path, latest),
      ),
      h(
        "div.pile",
        found.baselines.map((version, place) =>
          versionCard(path, version, place === 0, found, status),
        ),
      ),
      log.length > 0 && card("Activations", null, list(log)),
    ];
  });
}

function standing({ active, misfit, baselines }, { id, heard, baseline }) {
  if (misfit)
    return notice(
      h("strong", "The active baseline no longer fits. "),
      sentence(misfit),
      " Undo that change, or commission again.",
    );
  if (active)
    return hint(
      "Storeys are compared with the active baseline. It changes only when a person activates another.",
    );
  if (baselines.length)
    return notice(
      h("strong", "No baseline is active. "),
      "Review the one below, then activate it.",
    );
  const title = baseline ? "Using the design masses and stiffnesses" : "No baseline yet";
  if (!heard)
    return empty(
      title,
      "Commissioning learns from samples, and none have arrived.",
      linkButton("Open the set-up check", buildingLink(id, "/setup")),
    );
  return empty(
    title,
    "Commission one while the building is known to be undamaged. Ten minutes of ordinary vibration will do.",
  );
}

function versionCard(path, version, isNewest, { active, activations }, status) {
  const isActive = version.id === active;
  const wasActive = activations.some((each) => each.baseline === version.id);
  const verb = wasActive ? "Roll back" : "Activate";
  const tools = [
    isActive
      ? badge("no_change_seen", "Active")
      : badge("plain", wasActive ? "Earlier" : "Not yet activated"),
    linkButton("Download", `${path}/baselines/${version.id}`),
    mayAdminister() &&
      !isActive &&
      button(verb, () => askToActivate(path, version, verb, status), !wasActive && "primary"),
  ];
  const section = card(
    `Baseline ${version.id}`,
    tools,
    facts([
      ["Made by", remarkText(version.created)],
      ["From", version.source],
    ]),
    h("details", { open: isActive || isNewest }, h("summary", "What it learnt"), review(version)),
  );
  section.dataset.key = version.id;
  return section;
}

function askToActivate(path, { id }, verb, status) {
  const body = {};
  const send = () => request("POST", `${path}/baselines/${id}/activate`, body);
  askToChange(
    {
      title: `Make ${id} the active baseline`,
      action: verb,
      send,
      done: `Baseline ${id} is active`,
    },
    h("p", "From the next window on, every storey is compared with it."),
    absorptionWarning(status),
    signature(body, "Why"),
  );
}

function askToUpload(path, status) {
  const body = { note: "" };
  const file = h("input", { type: "file", required: true });
  const send = () => request("PUT", `${path}/baseline?${new URLSearchParams(body)}`, file.files[0]);
  askToChange(
    {
      title: "Upload a baseline",
      action: "Upload and activate",
      send,
      done: "The uploaded baseline is active",
    },
    absorptionWarning(status),
    field("Baseline file", file, "Made by storeywatch commission, or downloaded from this page."),
    noteField(body, "Why"),
  );
}
