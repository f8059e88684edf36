import type { JSX } from "hono/jsx/jsx-runtime";
import type { MessageRuns } from "../../mail/commands/runs/list_thread_runs.ts";
import { revealControlCharacters } from "../visible_text.ts";
import { ActionForm } from "./action_form.tsx";
import { AddressLink } from "./common.tsx";

/** Renders each run's agent, elapsed time and activity, and a button that stops them. `assets/elapsed.js` sets the time. */
export function ActiveRuns({ id, version, runs }: MessageRuns): JSX.Element {
  return (
    <div class="active-runs" id={`runs-${id}`}>
      <ul aria-label={`Runs for #${id}`}>
        {runs.map(({ agent, ms, activity, stopping }) => (
          <li key={agent}>
            <AddressLink name={agent} />
            <span role="timer" data-elapsed-ms={ms} />
            <bdi class="activity">{stopping ? "stopping" : revealControlCharacters(activity ?? "running")}</bdi>
          </li>
        ))}
      </ul>
      <div class="buttons">
        {runs.some(({ stopping }) => !stopping) && (
          <ActionForm name="stop" fields={{ id, version }}>Stop the {runs.length > 1 ? "runs" : "run"}</ActionForm>
        )}
      </div>
    </div>
  );
}
