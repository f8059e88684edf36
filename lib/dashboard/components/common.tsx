/** Small components that several pages share. */
import { crc32 } from "node:zlib";
import type { PropsWithChildren } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import type { ChatId } from "../../mail/model/ids.ts";
import { HUMAN, isUserId } from "../../mail/model/users.ts";
import type { ChatStatus } from "../../mail/services/liveness/session_liveness.ts";
import { formatDuration } from "../../util/format.ts";
import { formatPageUrl } from "../urls.ts";
import { Icon, type IconName } from "./icons.tsx";

export const MAX_BADGE_COUNT = 99;
/** The Content Security Policy forbids inline styles, so each avatar hue is a CSS class. */
const AVATAR_HUE_COUNT = 12;

export function formatLocalizedCount(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function Avatar({ name, status }: { name: string; status?: ChatStatus }): JSX.Element {
  return (
    <span class={`avatar ${name === HUMAN ? "user" : `hue${crc32(name) % AVATAR_HUE_COUNT}`}`}>
      <span aria-hidden="true">{[...name.slice(name.indexOf("/") + 1)].slice(0, 2).join("")}</span>
      {status && <span class={`dot ${status}`} role="img" aria-label={status} title={status} />}
    </span>
  );
}

/** Renders `name` as a link to the chat's messages or the group's members. */
export function AddressLink({ name }: { name: string }): JSX.Element {
  const href = isUserId(name as ChatId)
    ? name === HUMAN ? formatPageUrl("inbox") : undefined
    : name.includes("#")
    ? formatPageUrl("chats", { filter: name.startsWith("#") ? `/${name}` : name })
    : formatPageUrl("chat", { name });
  return <a class="name" dir="auto" href={href}>{name}</a>;
}

/** Renders `name` like `AddressLink`, except that the user is shown as "you". */
export function ParticipantLabel({ name }: { name: string }): JSX.Element {
  return name === HUMAN ? <span class="name">you</span> : <AddressLink name={name} />;
}

export function StateBadge({ state }: { state: string }): JSX.Element {
  return <span class="state" data-state={state}>{state.replace("_", " ")}</span>;
}

export function CountBadge({ of, label }: { of: number | undefined; label: string }): JSX.Element | null {
  if (!of) return null;
  return (
    <span class={`count ${label}`} title={label}>
      {of > MAX_BADGE_COUNT ? `${MAX_BADGE_COUNT}+` : of}
      <span class="visually-hidden">{` ${label}`}</span>
    </span>
  );
}

export function RelativeTime({ time, now }: { time: string; now: number }): JSX.Element {
  const ms = now - Date.parse(time);
  return <time datetime={time}>{ms < 60_000 ? "just now" : `${formatDuration(ms)} ago`}</time>;
}

export function PageHeading({ title, children }: PropsWithChildren<{ title: string }>): JSX.Element {
  return (
    <header class="heading" id="heading" data-live>
      <h1 dir="auto">{title}</h1>
      {children}
    </header>
  );
}

export function EmptyState(
  { icon, title, children }: PropsWithChildren<{ icon: IconName; title: string }>,
): JSX.Element {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

/** Renders `links`, which maps labels to URLs. An entry without a URL is omitted. */
export function Pagination({ links }: { links: Record<string, string | false | undefined> }): JSX.Element {
  return (
    <div class="pager">
      {Object.entries(links).map(([label, href]) => href && <a key={label} class="button" href={href}>{label}</a>)}
    </div>
  );
}
