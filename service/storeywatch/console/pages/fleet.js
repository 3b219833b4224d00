// Every building, worst first.

import { get, remembered } from "../api.js";
import { h } from "../dom.js";
import { silhouette } from "../figures/elevation.js";
import { ago, counted, nameOf, sentence } from "../format.js";
import { mayAdminister } from "../session.js";
import { empty, linkButton, page } from "../ui/blocks.js";
import { badge, CONDITIONS, finding, headline, staleness, worstFirst } from "../ui/condition.js";

export function fleetPage() {
  const recall = remembered();
  async function render() {
    const fleet = (await get("v1/fleet")).structures;
    const ids = fleet.map((status) => status.id).sort();
    const { structures } = await recall(ids.join(), () => get("v1/structures"));
    const described = new Map(structures.map((structure) => [structure.id, structure]));
    const add =
      mayAdminister() &&
      linkButton("Add a building", "#/add", { class: !fleet.length && "primary" });
    if (!fleet.length) {
      const advice = add
        ? "Describe a building and its sensors, then send samples."
        : "An administrator can add one.";
      return page("Fleet", h("h1", "Fleet"), empty("No buildings yet", advice, add));
    }
    return page(
      `${CONDITIONS[fleet[0].condition]} · Fleet`,
      h("header.title", h("h1", "Fleet"), add),
      h(
        "p.tally",
        Object.keys(CONDITIONS).map((condition) => tally(fleet, condition)),
      ),
      h(
        "ol.fleet",
        fleet.map((status) => row(described.get(status.id), status)),
      ),
    );
  }
  return { render, every: 3 };
}

function tally(fleet, condition) {
  const count = fleet.filter((status) => status.condition === condition).length;
  return count > 0 && badge(condition, `${CONDITIONS[condition]}: ${count}`);
}

function row(structure, status) {
  const [worst, ...others] = worstFirst(status.alerts);
  const unseen = status.alerts.filter((alert) => !alert.acknowledged).length;
  return h(
    "li",
    h(
      "a",
      { href: `#/structures/${status.id}`, class: status.condition },
      silhouette(structure, status, !staleness(status)),
      h(
        "div.what",
        h("h2", nameOf(status)),
        h(
          "p",
          worst ? sentence(worst.summary) : finding(status),
          others.length > 0 && ` And ${counted(others.length, "more alert")}.`,
        ),
      ),
      h(
        "div.state",
        badge(status.condition, headline(status)),
        worst && h("small", unseen ? `${counted(unseen, "alert")} to acknowledge` : "Acknowledged"),
        status.heard &&
          h(
            "small",
            { class: !status.receiving && "late" },
            `${status.receiving ? "Samples" : "Silent: last samples"} ${ago(status.heard)}`,
          ),
      ),
    ),
  );
}
