import type { JSX } from "hono/jsx/jsx-runtime";
import { formatPause, formatPauseRemedy } from "../../mail/model/agent_pause.ts";
import type { PausedAgentView } from "../../mail/views/paused_agents.ts";
import { AddressLink } from "./common.tsx";

/** Renders each paused agent with its reset time, then the commands that end those pauses. */
export function PauseNotices({ pauses, now }: { pauses: readonly PausedAgentView[]; now: number }): JSX.Element {
  const remedies = new Set(pauses.map(({ cause }) => formatPauseRemedy(cause)));
  return (
    <section id="pauses" class="card" aria-label="Paused agents">
      {pauses.map((pause) => (
        <p key={pause.agent}>
          <AddressLink name={pause.agent} /> is {formatPause(pause, now)}.
        </p>
      ))}
      <p class="quiet">{[...remedies].join(" ")}</p>
    </section>
  );
}
