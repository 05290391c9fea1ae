import type { ReactNode } from "react";
import { links, navigate, type Parameters, useRoute } from "../app/routes.js";
import { PERIODS } from "./periods.js";

const RANGE = "range";

/** As a `datetime-local` control holds it: in the browser's time zone. */
function localTime(time: string | undefined): string {
  const date = new Date(time ?? "");
  const shifted = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return shifted.toJSON()?.slice(0, 16) ?? "";
}

export const periodOptions: ReactNode = Array.from(PERIODS, ([value, { label }]) => (
  <option key={value} value={value}>
    {label}
  </option>
));

/** The parameters `since`, or `from` and `to`. */
export function TimeFilter(): ReactNode {
  const route = useRoute();
  const { from, to, since = (from ?? to) ? RANGE : "" } = route.parameters;
  const change = (changes: Parameters): void => navigate(links.changing(route, { ...changes, after: null }));
  const bound = (label: string, name: string): ReactNode => {
    const shown = localTime(route.parameters[name]);
    // Not on each change, since a time that is half typed is a time too.
    const send = (value: string): void => {
      if (value !== shown) change({ since: RANGE, [name]: new Date(value).toJSON() });
    };
    return (
      <label className="bound">
        {label}
        <input
          key={shown}
          type="datetime-local"
          defaultValue={shown}
          onBlur={({ target }) => send(target.value)}
          onKeyDown={({ key, currentTarget }) => key === "Enter" && send(currentTarget.value)}
        />
      </label>
    );
  };
  return (
    <>
      <select
        aria-label="Started"
        value={since}
        onChange={({ target }) => change({ since: target.value, from: null, to: null })}
      >
        <option value="">Any time</option>
        {periodOptions}
        <option value={RANGE}>Between two times</option>
      </select>
      {since === RANGE && (
        <div className="actions">
          {bound("From", "from")}
          {bound("Before", "to")}
        </div>
      )}
    </>
  );
}
