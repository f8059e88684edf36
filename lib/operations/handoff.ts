import * as z from "zod";
import { decodeFile } from "../data/source.ts";
import { optionalStringField } from "./fields.ts";
import { defineOperation } from "./operation.ts";

/** Operations that hand one chat's work to another. They load lazily, because no chat's server calls them. */
export const handoffOperations = {
  readHandoffSource: defineOperation(
    { name: "handoff_source", access: "owner", idempotency: "idempotent" },
    () => z.object({ address: z.string() }),
    async (mailbox, { context }, { address }) =>
      (await import("../mail/commands/handoff/handoff_source.ts")).readHandoffSource(mailbox, context, address),
  ),

  handOff: defineOperation(
    { name: "handoff", access: "owner", idempotency: "idempotent" },
    () =>
      z.object({
        from: z.string(),
        to: z.string(),
        text: optionalStringField,
        description: optionalStringField,
        files: z.array(z.object({ name: z.string(), base64: z.string() })),
      }),
    async (mailbox, { context }, { files, ...input }) =>
      (await import("../mail/commands/handoff/hand_off.ts"))
        .handOff(mailbox, context, { ...input, files: files.map(decodeFile) }),
  ),
} as const;
