// What could explain an assessment, and which estimator made it.

import { h } from "../dom.js";
import { percent, sentence } from "../format.js";
import { list } from "../ui/blocks.js";
import { isQuiet } from "../ui/condition.js";

export const ESTIMATORS = {
  modal: "modal updating, with no network",
  pnode_linear: "the PNODE's linear layers",
  pnode_neural: "the PNODE's neural layers",
};

export const explanationList = ({ explanations, verdict }) =>
  explanations.length > 0 &&
  h(
    "details",
    { open: !isQuiet(verdict) },
    h("summary", "What could explain the measurements"),
    list(
      explanations.map(({ detail, probability }) => [
        sentence(detail),
        h("span.soft", ` ${chance(probability)} among the explanations tried.`),
      ]),
    ),
  );

function chance(probability) {
  if (probability > 0.99) return "Over 99%";
  return probability < 0.01 ? "Under 1%" : percent(probability, 0);
}
