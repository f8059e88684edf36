import { createChangeCommand } from "../changes/change_command.ts";
import type { CliCommand } from "../command.ts";

export const command: CliCommand = createChangeCommand(
  "apply",
  "Merges an agent's pending or failed changes into the checkout, without a check or a review.\n" +
    "A request that waits for them is done.",
);
