import type { JSX } from "hono/jsx/jsx-runtime";
import { LOGIN_LINK_TTL_MINUTES } from "../../limits.ts";
import { LOGIN_PATH } from "../urls.ts";
import { HtmlDocument, Logo } from "../components/html_document.tsx";

/** The page for an unauthenticated request. `assets/login.js` submits its form with the code from the URL fragment. */
export function LoginPage({ errorMessage }: { errorMessage?: string }): JSX.Element {
  return (
    <HtmlDocument title="Log in">
      <main class="standalone-page card">
        <Logo />
        <h1>Log in with a link</h1>
        {errorMessage && <p class="problem" role="alert">{errorMessage}</p>}
        <p>For the mailbox on your machine, run</p>
        <pre>mcpmessage ui</pre>
        <p>For a server, set MCPMESSAGE_TOKEN to the owner's token and run</p>
        <pre>mcpmessage ui --remote <span id="origin">URL</span></pre>
        <p class="quiet">A link works once, within {LOGIN_LINK_TTL_MINUTES} minutes.</p>
        <form id="login" method="post" action={LOGIN_PATH}>
          <input type="hidden" name="code" />
        </form>
      </main>
    </HtmlDocument>
  );
}
