import { html } from "hono/html";
import type { PropsWithChildren } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { STATIC_ASSETS } from "../assets/assets.ts";
import { DASHBOARD_BASE_PATH } from "../urls.ts";

/** The modules to preload, so that they all load in one round trip. */
const PRELOADED_MODULES = Object.keys(STATIC_ASSETS).filter((name) => name.endsWith(".js"));

export function HtmlDocument({ title, children }: PropsWithChildren<{ title: string }>): JSX.Element {
  return (
    <>
      {html`<!DOCTYPE html>`}
      <html lang="en">
        <head>
          <meta charset="utf-8" />
          <meta name="viewport" content="width=device-width, initial-scale=1" />
          <meta name="color-scheme" content="light dark" />
          <title>{`${title} · mcpmessage`}</title>
          <link rel="icon" href={`${DASHBOARD_BASE_PATH}/icon.svg`} />
          <link rel="stylesheet" href={`${DASHBOARD_BASE_PATH}/style.css`} />
          {PRELOADED_MODULES.map((name) => (
            <link key={name} rel="modulepreload" href={`${DASHBOARD_BASE_PATH}/${name}`} />
          ))}
          <script type="module" src={`${DASHBOARD_BASE_PATH}/script.js`} />
        </head>
        <body>{children}</body>
      </html>
    </>
  );
}

export function Logo(): JSX.Element {
  return <img class="logo" src={`${DASHBOARD_BASE_PATH}/icon.svg`} alt="" width="28" height="28" />;
}
