import type { JSX } from "hono/jsx/jsx-runtime";
import { HtmlDocument, Logo } from "../../dashboard/components/html_document.tsx";
import { DASHBOARD_BASE_PATH } from "../../dashboard/urls.ts";
import { isLoopbackHost } from "../../util/loopback.ts";
import type { AuthorizationRequest } from "./grant_store.ts";

/** The data of the owner's form. */
export interface OwnerChoices {
  readonly tokenNames: readonly string[];
  readonly csrfToken: string;
}

interface ConsentPageProps {
  readonly issuer: string;
  readonly request: AuthorizationRequest;
  /** Absent unless the owner is logged in. */
  readonly owner?: OwnerChoices;
  readonly errorMessage?: string;
}

/** The form has no `action`, so it is posted to the page's URL, whose query is the authorization request. */
export function ConsentPage({ issuer, request, owner, errorMessage }: ConsentPageProps): JSX.Element {
  const { host, hostname } = new URL(request.redirectUri);
  return (
    <HtmlDocument title="Connect a client">
      <link rel="stylesheet" href={`${DASHBOARD_BASE_PATH}/consent.css`} />
      <main class="standalone-page card consent">
        <Logo />
        <h1>Connect a client to this mailbox?</h1>
        <dl>
          <dt>Client name, not verified</dt>
          <dd id="client-name">
            <bdi>{request.clientName}</bdi>
          </dd>
          <dt>Access goes to</dt>
          <dd id="redirect-host">{host}</dd>
        </dl>
        {isLoopbackHost(hostname) && (
          <p id="loopback-warning">
            That address is a program on this computer. Any local program can use such an address.
          </p>
        )}
        <p>
          The client will read and send mail as one chat token. Approve only if you have just started this sign-in
          yourself.
        </p>
        {errorMessage && <p class="problem" role="alert">{errorMessage}</p>}
        <form method="post">
          {owner ? <OwnerFields {...owner} /> : <ChatTokenField />}
          <div class="decision">
            <button type="submit" class="button primary" name="decision" value="approve">Approve</button>
            <button type="submit" class="button" name="decision" value="deny" formnovalidate>Deny</button>
          </div>
        </form>
        {!owner && <OwnerLoginHint issuer={issuer} />}
      </main>
    </HtmlDocument>
  );
}

function ChatTokenField(): JSX.Element {
  return (
    <>
      <label for="chat-token">Your chat token</label>
      <div class="field">
        <input id="chat-token" name="chat_token" type="password" autocomplete="off" required />
      </div>
    </>
  );
}

function OwnerFields({ tokenNames, csrfToken }: OwnerChoices): JSX.Element {
  return (
    <fieldset>
      <legend>Chat token</legend>
      <input type="hidden" name="csrf_token" value={csrfToken} />
      {tokenNames.map((name) => (
        <label key={name}>
          <input type="radio" name="token_name" value={name} /> {name}
        </label>
      ))}
      <label>
        <input type="radio" name="token_name" value="" checked /> A new token
      </label>
      <div class="field">
        <input name="new_token_name" aria-label="Name of the new token" placeholder="Name, such as web" />
      </div>
    </fieldset>
  );
}

function OwnerLoginHint({ issuer }: { issuer: string }): JSX.Element {
  return (
    <>
      <p class="quiet">
        If you own this server, log in to its dashboard in this browser. This page then lets you pick or create a token.
      </p>
      <pre>mcpmessage ui --remote {issuer}</pre>
      <script type="module" src={`${DASHBOARD_BASE_PATH}/consent.js`} />
    </>
  );
}
