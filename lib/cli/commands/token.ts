import { TOKEN_QUOTA } from "../../limits.ts";
import type { GrantView, TokenPermissions, TokenView } from "../../mail/commands/manage_tokens.ts";
import type { MailboxClient } from "../../operations/mailbox_client.ts";
import { operations } from "../../operations/operations.ts";
import { formatCount, quoteString } from "../../util/format.ts";
import {
  assertMaxArguments,
  type CliCommand,
  type CommandInvocation,
  createUsageError,
  parseIntegerOption,
  rejectOptions,
} from "../command.ts";
import { resolveMailboxLocation } from "../mailbox_location.ts";
import { connectAnonymously, MAIL_HELP, MAIL_OPTIONS } from "../mailbox_connection.ts";
import { formatCompactionResult } from "../output/compaction_result.ts";
import { printJsonIfRequested, printToStderr } from "../output/print.ts";
import { escapeControlCharacters, printLine } from "../output/terminal.ts";

const MIB = 2 ** 20;

const TOKEN_OPTIONS = {
  groups: { type: "string" },
  storage: { type: "string" },
  person: { type: "boolean" },
  "with-mail": { type: "boolean" },
  yes: { type: "boolean" },
} as const;

interface Subcommand {
  readonly options: readonly string[];
  run(invocation: CommandInvocation, mailboxClient: MailboxClient, name: string): Promise<void>;
}

const SUBCOMMANDS: Readonly<Record<string, Subcommand>> = {
  create: {
    options: ["groups", "storage", "person", "with-mail"],
    async run(invocation, mailboxClient, name) {
      const [withMail, person] = ["with-mail", "person"].map((option) => invocation.switches.has(option));
      const created = await mailboxClient.call(operations.createToken, {
        name,
        withMail,
        person,
        ...parsePermissionOptions(invocation),
      });
      if (printJsonIfRequested(invocation, created)) return;
      printToStderr(`Only this token can now use ${created.name} and ${created.name}.*. It is shown once:`);
      printLine(escapeControlCharacters(created.token));
    },
  },
  set: {
    options: ["groups", "storage"],
    async run(invocation, mailboxClient, name) {
      const permissions = parsePermissionOptions(invocation);
      if (Object.values(permissions).every((value) => value === undefined)) {
        throw createUsageError("Nothing to change. Pass --groups or --storage.");
      }
      const token = await mailboxClient.call(operations.setToken, { name, ...permissions });
      if (!printJsonIfRequested(invocation, token)) printLine(formatTokenLine(token));
    },
  },
  list: {
    options: [],
    async run(invocation, mailboxClient) {
      const { tokens } = await mailboxClient.call(operations.listTokens, {});
      if (printJsonIfRequested(invocation, { tokens })) return;
      for (const token of tokens) {
        printLine(formatTokenLine(token));
        for (const grant of token.grants ?? []) printLine(formatGrantLine(grant));
      }
      printToStderr(tokens.length === 0 && "There are no chat tokens.");
    },
  },
  revoke: {
    options: [],
    async run(invocation, mailboxClient, name) {
      const revoked = await mailboxClient.call(operations.revokeToken, { name });
      if (printJsonIfRequested(invocation, revoked)) return;
      printLine(escapeControlCharacters(`Revoked the token for ${revoked.name}. Its chats have left their groups.`));
      printToStderr(`Its mail is kept. "token purge ${revoked.name}" deletes its chats and what they sent.`);
    },
  },
  purge: {
    options: ["yes"],
    async run(invocation, mailboxClient, name) {
      const purged = await mailboxClient.call(operations.purgeToken, {
        name,
        confirmed: invocation.switches.has("yes"),
      });
      if (printJsonIfRequested(invocation, purged)) return;
      const sent = `${formatCount(purged.messages, "message")} that they sent`;
      const summary = `${formatCount(purged.chats, "chat")} named ${purged.name} or ${purged.name}.*, and ${sent}`;
      printLine(
        escapeControlCharacters(
          purged.deleted ? `Deleted ${summary}.` : `Would delete ${summary}, read or not. Add --yes to delete.`,
        ),
      );
      if (purged.file) printLine(formatCompactionResult(purged.file));
    },
  },
};

export const command: CliCommand = {
  help: `Usage: mcpmessage token create NAME | set NAME | list | revoke NAME | purge NAME [options]

Manages chat tokens. The token for "bob" reserves the names bob and bob.*, and sees only their mail.
"list" also shows the OAuth grants that act as each token, and "revoke" ends them too.
"set" changes what a token may do, and "purge" deletes what a revoked one has left.
With --remote, MCPMESSAGE_TOKEN must be the owner's.

  --groups A,B      create, set: the groups that it may join beside its own. "" for none
  --storage MIB     create, set: how much mail it may store (default ${TOKEN_QUOTA.storedBytes / MIB})
  --person          create: "human" means the token's holder to its chats, instead of you
  --with-mail       create: let it read the mail that these names already have
  --yes             purge: delete it
${MAIL_HELP}

Example: mcpmessage token create bob --groups builders --remote https://mail.example.com`,
  options: { ...MAIL_OPTIONS, ...TOKEN_OPTIONS },
  async run(invocation): Promise<void> {
    const [subcommandName, name] = invocation.positionals;
    assertMaxArguments(invocation, subcommandName === "list" ? 1 : 2);
    if (!Object.hasOwn(SUBCOMMANDS, subcommandName) || (subcommandName !== "list" && name === undefined)) {
      throw createUsageError("Expected a subcommand: create NAME, set NAME, list, revoke NAME or purge NAME.");
    }
    const unsupportedOptions = Object.keys(TOKEN_OPTIONS).filter((option) =>
      !SUBCOMMANDS[subcommandName].options.includes(option)
    );
    rejectOptions(invocation, unsupportedOptions, `on "token ${subcommandName}"`);
    await SUBCOMMANDS[subcommandName].run(
      invocation,
      await connectAnonymously(
        invocation,
        subcommandName === "create" ? resolveMailboxLocation(invocation) : undefined,
      ),
      name,
    );
  },
};

function parsePermissionOptions(invocation: CommandInvocation): TokenPermissions & { groups?: string[] } {
  const mebibytes = parseIntegerOption(invocation, "storage");
  return {
    groups: invocation.values.groups?.split(",").filter((group) => group.trim() !== ""),
    storage: mebibytes === undefined ? undefined : Math.min(mebibytes * MIB, Number.MAX_SAFE_INTEGER),
  };
}

function formatGrantLine({ client_name, redirect_host, created_at, refreshed_at }: GrantView): string {
  return escapeControlCharacters(
    `  OAuth grant to ${
      quoteString(client_name)
    } at ${redirect_host}  created ${created_at}  refreshed ${refreshed_at}`,
  );
}

function formatTokenLine({ name, created_at, groups, person, stored_bytes, storage_bytes }: TokenView): string {
  const stored = `${Math.ceil(stored_bytes / MIB)} of ${Math.round(storage_bytes / MIB)} MiB`;
  return escapeControlCharacters(
    [name, `created ${created_at}`, stored, ...person ? ["a person"] : [], ...groups.map((group) => `#${group}`)].join(
      "  ",
    ),
  );
}
