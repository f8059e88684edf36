import type { JSX } from "hono/jsx/jsx-runtime";
import { EVERY_PROJECT } from "../../mail/model/addresses.ts";
import type { PageContext } from "../page_context.ts";
import { formatPageUrl } from "../urls.ts";

const MAX_LISTED_PROJECTS = 200;
/** The query parameters that do not depend on the project, for each page that lists a project's items. */
const PRESERVED_PARAMETERS: Readonly<Record<string, readonly string[]>> = {
  timeline: [],
  inbox: [],
  requests: ["state", "chat"],
  runs: ["since"],
  chats: ["filter"],
  search: ["q"],
};

/** Renders a link that selects each project. On the page of one thread, message or chat, it opens the overview. */
export function ProjectLinks(
  { pageContext: { projects, project: selected, query }, pageName }: { pageContext: PageContext; pageName: string },
): JSX.Element {
  const parameterNames = PRESERVED_PARAMETERS[pageName];
  const preserved = Object.fromEntries(parameterNames?.map((name) => [name, query[name]]) ?? []);
  return (
    <>
      {[undefined, ...projects.slice(0, MAX_LISTED_PROJECTS)].map((project) => (
        <a
          key={project}
          href={formatPageUrl(parameterNames ? pageName : "", { ...preserved, project: project ?? EVERY_PROJECT })}
          aria-current={project === selected ? "true" : undefined}
        >
          {project ?? "All projects"}
        </a>
      ))}
    </>
  );
}
