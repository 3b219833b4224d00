// A building's baselines: learn one, review it, activate it, or go back to an earlier one.

import { view } from "../address.js";
import { get, request, structurePath } from "../api.js";
import { h } from "../dom.js";
import { remarkText, sentence } from "../format.js";
import { mayAdminister } from "../session.js";
import { button, card, empty, facts, hint, linkButton, list, notice } from "../ui/blocks.js";
import { askToChange } from "../ui/change.js";
import { badge } from "../ui/condition.js";
import { assent, field, noteField, signature } from "../ui/fields.js";
import { loadPage } from "../ui/pager.js";
import { review, warningNotices } from "./baseline-review.js";
import { buildingLink, buildingPage } from "./building.js";
import {
  absorptionWarning,
  askToCommission,
  commissionProgress,
  isUnderway,
} from "./commission.js";
import { uploadButton } from "./records.js";

const VERSIONS_SHOWN = 10;

export function baselinesPage(id) {
  const path = structurePath(id);
  return buildingPage(id, "Baselines", 2, async (structure, status) => {
    // In this order, a finished commission is never shown without its baseline.
    const [latest] = (await get(`${path}/commissions`)).commissions;
    const found = await loadPage(`${path}/baselines`, { limit: VERSIONS_SHOWN });
    const isFirstPage = !view().page;
    const commission = () => askToCommission(structure, status);
    const tools = mayAdminister() && [
      !isUnderway(latest) && button("Commission", commission, !found.baselines.length && "primary"),
      uploadButton(id, "commission"),
      button("Upload a baseline", () => askToUpload(path)),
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
        found.offered && offerNotice(found),
        latest && commissionProgress(path, latest),
      ),
      h(
        "div.pile",
        [...(isFirstPage ? found.current : []), ...found.baselines].map((version) =>
          versionCard(
            structure,
            version,
            isFirstPage && version === found.baselines[0],
            found,
            status,
          ),
        ),
      ),
      log.length > 0 && card("Activations", null, list(log)),
      found.turner,
    ];
  });
}

const offerNotice = ({ offered }) =>
  notice(
    h("strong", `Baseline ${offered} is offered. `),
    "It has learnt from an earthquake in which no change was seen, or from a year of seasons. Review it below, and activate it if you agree that the building is unharmed.",
  );

function standing({ active, misfit, baselines }, { id, heard, baseline, recording }) {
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
  if (recording === "triggered")
    return empty(title, "Upload records of the undamaged building, then commission from them.");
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

function versionCard(structure, version, isNewest, found, status) {
  const { active, offered } = found;
  const misfit = found.misfits[version.id];
  const path = structurePath(structure.id);
  const dropButton = (number) => button("Drop", () => askToDrop(path, version, number));
  const isActive = version.id === active;
  const wasActive = found.activated.includes(version.id);
  const verb = wasActive ? "Roll back" : "Activate";
  const tools = [
    isActive
      ? badge("no_change_seen", "Active")
      : badge("plain", wasActive ? "Earlier" : "Not yet activated"),
    linkButton("Download", `${path}/baselines/${version.id}`),
    mayAdminister() &&
      version.id === offered &&
      button("Decline", () => askToDecline(path, active)),
    mayAdminister() &&
      !isActive &&
      !misfit &&
      button(verb, () => askToActivate(path, version, verb, status), !wasActive && "primary"),
  ];
  return card(
    `Baseline ${version.id}`,
    tools,
    misfit &&
      !isActive &&
      hint(`It cannot be activated, since the building has been edited: ${misfit}.`),
    facts([
      ["Made by", remarkText(version.created)],
      ["From", version.source],
    ]),
    h(
      "details",
      { open: isActive || isNewest || version.id === offered },
      h("summary", "What it learnt"),
      review(version, structure, mayAdminister() && dropButton),
    ),
  );
}

function askToDrop(path, { id }, number) {
  const send = () => request("POST", `${path}/baselines/${id}/without-mode/${number}`);
  askToChange(
    { title: `Drop mode ${number}`, action: "Drop", send, done: "Review the new baseline" },
    h("p", "This makes a new baseline without that mode. Nothing changes until you activate it."),
  );
}

function askToActivate(path, version, verb, status) {
  const { id, warnings } = version;
  const body = { accept_warnings: warnings.length > 0 };
  const send = () => request("POST", `${path}/baselines/${id}/activate?limit=1`, body);
  askToChange(
    {
      title: `Make ${id} the active baseline`,
      action: verb,
      send,
      done: `Baseline ${id} is active`,
    },
    h("p", "From the next window on, every storey is compared with it."),
    absorptionWarning(status),
    warningNotices(version),
    warnings.length > 0 && assent("I have read the warnings"),
    signature(body, "Why"),
  );
}

/** Activating the active baseline again withdraws the offer. */
function askToDecline(path, active) {
  const body = {};
  const send = () => request("POST", `${path}/baselines/${active}/activate?limit=1`, body);
  askToChange(
    {
      title: "Decline the offer",
      action: "Decline",
      send,
      done: `Baseline ${active} stays active`,
    },
    h("p", `Baseline ${active} stays active. The offered one is kept, and can still be activated.`),
    signature(body, "Why"),
  );
}

function askToUpload(path) {
  const body = { note: "", activate: "false" };
  const file = h("input", { type: "file", required: true });
  const send = () => request("PUT", `${path}/baseline?${new URLSearchParams(body)}`, file.files[0]);
  askToChange(
    { title: "Upload a baseline", action: "Upload", send, done: "Review it, then activate it" },
    hint("Nothing changes until you review and activate it."),
    field("Baseline file", file, "Made by storeywatch commission, or downloaded from this page."),
    noteField(body, "Why"),
  );
}
