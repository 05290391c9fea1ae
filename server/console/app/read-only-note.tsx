import { Eye } from "lucide-react";
import { type ReactNode, useContext } from "react";
import { ViewerContext } from "./viewer.js";

/** Stands where a viewer's buttons would be. `action` completes "cannot …". */
export function ReadOnlyNote({ action }: { action: string }): ReactNode {
  const { role } = useContext(ViewerContext);
  return (
    <p className="read-only muted">
      <Eye /> {role ? `A ${role} key` : "An access token"} cannot {action} here. That needs an OPERATOR key.
    </p>
  );
}
