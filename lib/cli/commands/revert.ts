import { createChangeCommand } from "../changes/change_command.ts";
import type { CliCommand } from "../command.ts";

export const command: CliCommand = createChangeCommand(
  "revert",
  "Takes an agent's applied changes out of the checkout, or discards pending ones.",
);
