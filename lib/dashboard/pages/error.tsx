import type { JSX } from "hono/jsx/jsx-runtime";
import { HtmlDocument, Logo } from "../components/html_document.tsx";

/** The error page for a route without a page layout, such as a download. */
export function ErrorPage({ errorMessage }: { errorMessage: string }): JSX.Element {
  return (
    <HtmlDocument title="Not shown">
      <main class="standalone-page card">
        <Logo />
        <p class="problem" role="alert">{errorMessage}</p>
      </main>
    </HtmlDocument>
  );
}
