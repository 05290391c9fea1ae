import { type LucideIcon, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { isRefusal } from "../app/server.js";
import type { Reading } from "../app/use-read.js";
import { ErrorNotice } from "./notice.js";

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  children: ReactNode;
}

export function Empty({ icon: Icon, title, children }: EmptyProps): ReactNode {
  return (
    <div className="empty">
      <Icon />
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

interface LoadedProps<Value> {
  reading: Reading<Value>;
  children: (value: Value) => ReactNode;
}

/** A value once it has been read; until then that it is coming, or why it is not. */
export function Loaded<Value>({ reading: { value, error, retry }, children }: LoadedProps<Value>): ReactNode {
  if (value !== undefined) {
    return (
      <>
        {/* An outage has an announcement of its own. */}
        {error && !isRefusal(error, "UNAVAILABLE") && (
          <div className="over-page">
            <ErrorNotice error={error} title="This page may be out of date" />
          </div>
        )}
        {children(value)}
      </>
    );
  }
  if (!error) {
    return (
      <p className="loading" role="status">
        Loading…
      </p>
    );
  }
  return (
    <Empty icon={TriangleAlert} title="This could not be loaded">
      <span role="alert">{error.message}</span>
      <button type="button" className="button" onClick={retry ?? (() => location.reload())}>
        Try again
      </button>
    </Empty>
  );
}
