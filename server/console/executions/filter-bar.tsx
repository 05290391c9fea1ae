import { X } from "lucide-react";
import type { ReactNode } from "react";
import { links, navigate, type Parameters, useRoute } from "../app/routes.js";
import { Checkbox } from "../ui/checkbox.js";
import { SearchBox } from "./search-box.js";
import { TimeFilter } from "./time-filter.js";

/** Filters that only a link from elsewhere sets. */
const LINKED: Readonly<Record<string, (value: string) => string>> = {
  failedAt: (nodeId) => `Failed at ${nodeId}`,
  error: (error) => error,
  undoBlocked: () => "Undo failed or held",
};

export function FilterBar(): ReactNode {
  const route = useRoute();
  const { parameters } = route;
  const linkTo = (changes: Parameters): string => links.changing(route, { ...changes, after: null });
  const flag = (name: string, label: string): ReactNode => (
    <Checkbox
      label={label}
      isChecked={parameters[name] === "true"}
      onChange={(isChecked) => navigate(linkTo({ [name]: isChecked ? "true" : null }))}
    />
  );
  return (
    <div className="filter-bar actions">
      <SearchBox linkTo={(q) => linkTo({ q, match: null })} />
      {flag("children", "Children")}
      {flag("continued", "Continued")}
      <TimeFilter />
      <div className="actions linked-filters">
        {Object.entries(LINKED).map(([name, describe]) => {
          const value = parameters[name];
          return (
            value && (
              <a
                key={name}
                className="button small"
                href={linkTo({ [name]: null })}
                title="Remove this filter"
              >
                <span className="truncated">{describe(value)}</span> <X />
              </a>
            )
          );
        })}
      </div>
    </div>
  );
}
