/** The browser's static assets. Importing them as text also includes them in the bundle. */
import idiomorph from "idiomorph" with { type: "text" };
import base from "./base.css" with { type: "text" };
import data from "./data.css" with { type: "text" };
import login from "./login.js" with { type: "text" };
import drafts from "./drafts.js" with { type: "text" };
import elapsed from "./elapsed.js" with { type: "text" };
import forms from "./forms.js" with { type: "text" };
import layout from "./layout.css" with { type: "text" };
import icon from "./icon.svg" with { type: "text" };
import live from "./live.js" with { type: "text" };
import mail from "./mail.css" with { type: "text" };
import markdown from "./markdown.css" with { type: "text" };
import navigation from "./navigation.js" with { type: "text" };
import notifications from "./notifications.js" with { type: "text" };
import overview from "./overview.css" with { type: "text" };
import phone from "./phone.css" with { type: "text" };
import runs from "./runs.css" with { type: "text" };
import scrollAnchor from "./scroll_anchor.js" with { type: "text" };
import script from "./script.js" with { type: "text" };
import viewers from "./viewers.css" with { type: "text" };

export const STATIC_ASSETS: Readonly<Record<string, string>> = {
  "login.js": login,
  "drafts.js": drafts,
  "elapsed.js": elapsed,
  "forms.js": forms,
  "icon.svg": icon,
  "idiomorph.js": idiomorph,
  "live.js": live,
  "navigation.js": navigation,
  "notifications.js": notifications,
  "scroll_anchor.js": scrollAnchor,
  "script.js": script,
  "style.css": [base, layout, mail, data, phone, markdown, overview, viewers, runs].join("\n"),
};
