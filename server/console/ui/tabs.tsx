import type { ReactNode } from "react";
import { links, useRoute } from "../app/routes.js";

/** Views by the value that stands for each in the address. */
export type Views = Readonly<Record<string, { readonly label: string; readonly content: ReactNode }>>;

interface TabsProps {
  label: string;
  parameter: string;
  views: Views;
  /** The view for an address that names none. The default is the first. */
  usual?: string;
}

/** The tabs are links, so each view has an address. */
export function Tabs({ label, parameter, views, usual }: TabsProps): ReactNode {
  const route = useRoute();
  const names = Object.keys(views);
  const shown = names.find((name) => name === route.parameters[parameter]) ?? usual ?? (names[0] as string);
  return (
    <>
      <nav className="tabs" aria-label={label}>
        {Object.entries(views).map(([name, view]) => (
          <a
            key={name}
            href={links.changing(route, { [parameter]: name })}
            aria-current={name === shown ? "true" : undefined}
          >
            {view.label}
          </a>
        ))}
      </nav>
      <div key={shown} className="tab-content" data-scroll={`${label} ${shown}`}>
        {views[shown]?.content}
      </div>
    </>
  );
}
