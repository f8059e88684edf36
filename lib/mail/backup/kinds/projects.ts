import * as z from "zod";
import * as field from "../fields.ts";
import { scanPages } from "../../../kv/pagination.ts";
import type { StoreReader } from "../../../kv/types.ts";
import { MAX_FINGERPRINT_CHARS } from "../../../util/git_repository.ts";
import type { LegacyProjectAssignment } from "../../model/chat.ts";
import { createChatId } from "../../model/ids.ts";
import type { Message } from "../../model/message.ts";
import { getChatProject } from "../../storage/chat_names.ts";
import { getChats } from "../../storage/chats.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getProject, projectCodec, removeProject, saveProject } from "../../storage/projects.ts";
import { clearExpired, deleteEntriesByPrefix, type RecordKind } from "../kind.ts";

const projectLine = z.strictObject({
  type: z.literal("project"),
  name: field.projectSchema,
  marks: z.array(z.string().max(MAX_FINGERPRINT_CHARS)),
});

export const projectRecordKind: RecordKind<z.infer<typeof projectLine>> = {
  line: projectLine,

  async *export({ mailbox }) {
    for await (const page of projectCodec.iteratePages(mailbox.store, keys.projects)) {
      for (const { value: { name, fingerprints } } of page) yield { type: "project", name, marks: [...fingerprints] };
    }
  },

  import: () => ({ name, marks }) => async (tx) => {
    if (await getProject(tx, name)) throw field.createBadExportError(`The project "${name}" is there twice.`);
    saveProject(tx, { name, fingerprints: marks });
  },

  clear: (mailbox) =>
    deleteEntriesByPrefix<object>(
      mailbox,
      keys.projects,
      (tx, stored) => removeProject(tx, projectCodec.decode(stored)),
    ),

  async prune(mailbox, { confirmed }) {
    if (!confirmed) return;
    const unused = await listUnusedProjects(mailbox);
    await clearExpired<LegacyProjectAssignment>(mailbox, keys.moves, ({ project }) => unused.has(project));
    await Promise.all([...unused].map((name) =>
      mailbox.store.transact(async (tx) => {
        const project = await getProject(tx, name);
        if (project && !await hasChats(tx, name)) removeProject(tx, project);
      })
    ));
  },
};

const moveLine = z.strictObject({ type: z.literal("move"), name: field.nameSchema, project: field.projectSchema });

export const moveRecordKind: RecordKind<z.infer<typeof moveLine>> = {
  line: moveLine,

  async *export({ mailbox }) {
    for await (const page of scanPages<LegacyProjectAssignment>(mailbox.store, keys.moves)) {
      for (const { value } of page) yield { type: "move", ...value };
    }
  },

  import: () => ({ name, project }) => (tx) =>
    tx.set(keys.move(name), { name, project } satisfies LegacyProjectAssignment),

  clear: (mailbox) => deleteEntriesByPrefix(mailbox, keys.moves),
};

/** Returns the projects that have no chats and no messages. Only their names may be reused by another repository. */
async function listUnusedProjects({ store }: Mailbox): Promise<Set<string>> {
  const unused = new Set<string>();
  for await (const page of projectCodec.iteratePages(store, keys.projects)) {
    const used = await store.read((reader) => Promise.all(page.map(({ value }) => hasChats(reader, value.name))));
    for (const { value } of page.filter((_, i) => !used[i])) unused.add(value.name);
  }
  for await (const page of scanPages<LegacyProjectAssignment>(store, keys.moves)) {
    const chats = await store.read((reader) => getChats(reader, page.map(({ value }) => createChatId(value.name))));
    for (const { project = "" } of chats) unused.delete(project);
  }
  for await (const page of scanPages<Message>(store, keys.messages)) {
    if (unused.size === 0) break;
    for (const { project = "" } of page.flatMap(({ value }) => value.groups ?? [])) unused.delete(project);
    const ids = [...new Set(page.flatMap(({ value }) => [value.from, ...value.to]))];
    for (const project of await store.read((reader) => Promise.all(ids.map((id) => getChatProject(reader, id))))) {
      unused.delete(project ?? "");
    }
  }
  return unused;
}

async function hasChats(reader: StoreReader, project: string): Promise<boolean> {
  return (await reader.list(keys.chats, { ...keys.chatsRange(project), limit: 1 })).length > 0;
}
