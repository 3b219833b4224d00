// Has an event judged again, and shows what people have done to it.

import { get, request, structurePath } from "../api.js";
import { h } from "../dom.js";
import { dateTime, remarkText, sentence } from "../format.js";
import { mayAdminister } from "../session.js";
import { button, card, hint, list, notice } from "../ui/blocks.js";
import { askToChange } from "../ui/change.js";
import { CONDITIONS } from "../ui/condition.js";
import { assent, signature } from "../ui/fields.js";
import { eventPath } from "./building.js";

const ACTIONS = { judged_again: "Judged again", withdrawn: "Withdrawn" };

/** Whether a baseline has come since an event that could not be judged. */
export const mayNowBeJudged = ({ baseline }, event) =>
  event.verdict === "cannot_tell" && Boolean(baseline) && event.baseline !== baseline;

export function rejudgingNotice(status, event, [last]) {
  if (last?.revision === event.revision)
    return notice(h("strong", "Being judged again. "), "This is the earlier result.");
  return (
    mayNowBeJudged(status, event) &&
    notice(
      h("strong", `Baseline ${status.baseline} was not active then. `),
      "An administrator can have this event judged again with it.",
    )
  );
}

export const judgeButton = (status, event) =>
  mayAdminister() && !event.ongoing && button("Judge again", () => askToJudge(status, event));

async function askToJudge({ id, baseline }, event) {
  const page = await get(`${structurePath(id)}/baselines`, { limit: 1 });
  const version = [...page.baselines, ...page.current].find((each) => each.id === baseline);
  const isLater = version && version.created.time > event.start;
  const body = {};
  const send = () => request("POST", `${eventPath(id, event.id)}/judge`, body);
  askToChange(
    { title: "Judge the event again", action: "Judge again", send, done: "It is being judged" },
    h(
      "p",
      `Its record is analysed with ${baseline ? `baseline ${baseline}` : "no baseline"} and today's set-up.`,
    ),
    hint("The earlier verdict stays on record, and inspections stay as they are."),
    isLater && [
      notice(
        h(
          "strong",
          `That baseline was made on ${dateTime(version.created.time)}, after this event. `,
        ),
        `It learnt from ${version.source}. Any damage that those samples hold counts as healthy.`,
      ),
      assent("The baseline shows the building undamaged"),
    ],
    signature(body, "Why"),
  );
}

export const actionsCard = (actions) =>
  actions.length > 0 &&
  card(
    "Earlier verdicts",
    null,
    list(
      actions.map((action) => [
        `${ACTIONS[action.what]} by ${remarkText(action)}. Until then: `,
        h("strong", CONDITIONS[action.verdict]),
        `, with ${action.baseline ? `baseline ${action.baseline}` : "no baseline"}. `,
        sentence(action.reason),
      ]),
    ),
  );
