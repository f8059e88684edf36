import * as z from "zod";
import { MAX_PAGE_SIZE } from "../limits.ts";
import { transactAsActor } from "../mail/services/identity/actor.ts";
import { markReadIfUnread } from "../mail/storage/deliveries.ts";
import { requireRequestVersion } from "../mail/services/requests/request_version.ts";
import { getRequest } from "../mail/storage/requests.ts";
import { readOverview } from "../mail/commands/read_overview.ts";
import { REQUEST_LIST_NAMES } from "../mail/model/request_stage.ts";
import { optionalIdField, optionalStringField } from "./fields.ts";
import { defineOperation } from "./operation.ts";

/** Operations that read the overview of all requests and mark its messages read. */
export const overviewOperations = {
  readOverview: defineOperation(
    { name: "overview", access: "any", idempotency: "idempotent" },
    () =>
      z.object({
        state: z.enum(REQUEST_LIST_NAMES).optional(),
        chat: optionalStringField,
        after: optionalIdField,
        limit: z.int().optional(),
      }),
    (mailbox, { context }, query) => readOverview(mailbox, context, query),
  ),

  /** Throws `request_changed` unless request `id` still has `version`. */
  requireRequestVersion: defineOperation(
    { name: "require_request_version", access: "owner", idempotency: "idempotent" },
    () => z.object({ id: z.int().min(0), version: z.string() }),
    (mailbox, _call, { id, version }) =>
      mailbox.store.read(async (reader) => {
        const request = await getRequest(reader, id);
        if (request) await requireRequestVersion(reader, mailbox, request, version);
      }),
  ),

  markRead: defineOperation(
    { name: "mark_read", access: "any", idempotency: "idempotent" },
    () => z.object({ ids: z.array(z.int().min(0)).max(MAX_PAGE_SIZE) }),
    (mailbox, { context }, { ids }) =>
      transactAsActor(mailbox, context, undefined, (tx, actorId) => markReadIfUnread(tx, actorId, ids)),
  ),
} as const;
