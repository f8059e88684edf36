/** Runs an editing agent's reviewer in the author's worktree, within the author's run and concurrency slot. */
import type { RunUsage } from "../../mail/model/agent.ts";
import { formatPause } from "../../mail/model/agent_pause.ts";
import { readAgentsConfig } from "../definitions.ts";
import { executeTurn, getSecretSource, type TurnAssignment, type TurnResult } from "../turn.ts";
import { resolveReviewer } from "../reviewers.ts";
import type { Review } from "./change_report.ts";
import type { EditingConfig } from "./editing_config.ts";
import { buildReviewPrompt, isApproval, type ReviewSubject } from "./prompts.ts";

export class ReviewSession {
  /** The usage of each review so far. */
  readonly runs: { agent: string; usage: RunUsage }[] = [];
  readonly #author: TurnAssignment;
  readonly #config: EditingConfig;
  #previousTurn: TurnResult | undefined;

  constructor(author: TurnAssignment, config: EditingConfig) {
    this.#author = author;
    this.#config = config;
  }

  /** Later reviews continue the conversation of the first. */
  async review(subject: ReviewSubject, stopSignal: AbortSignal): Promise<Review> {
    const { definition: author, scratchDirectory, conversationDirectory } = this.#author;
    const { definitionsFile, home, pauses } = this.#config;
    const name = author.reviewer!;
    const createUnavailable = (text: string): Review => ({ reviewer: name, outcome: "unavailable", text });
    const { reviewer, problem } = resolveReviewer(readAgentsConfig(definitionsFile).agents, author, home)!;
    if (!reviewer) return createUnavailable(problem);
    const pause = pauses.findAccountPause(reviewer);
    if (pause) return createUnavailable(`${name} is ${formatPause(pause, Date.now())}.`);

    await using cleanup = new AsyncDisposableStack();
    const assignment: TurnAssignment = {
      ...this.#author,
      definition: reviewer,
      secrets: getSecretSource(reviewer, this.#config),
      previousRun: this.#previousTurn,
      scratchDirectory: `${scratchDirectory}/reviewer`,
      conversationDirectory: `${conversationDirectory}/reviewer`,
      isReview: true,
      buildPrompt: (isResumed) => buildReviewPrompt(reviewer, subject, isResumed),
    };
    const turn = this.#previousTurn = await executeTurn(assignment, this.#config, stopSignal, cleanup);
    this.runs.push({ agent: name, usage: turn.usage });
    if (turn.fault) await pauses.recordFault(reviewer, turn.fault);
    if (turn.failure) return createUnavailable(turn.text);
    return { reviewer: name, outcome: isApproval(turn.text) ? "approved" : "rejected", text: turn.text };
  }
}
