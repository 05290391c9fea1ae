import type { Client } from "millrace/client";
import { createContext, useContext } from "react";
import { isRefusal } from "./server.js";

interface Viewer {
  readonly name: string | null;
  readonly role: "VIEWER" | "OPERATOR" | "ADMIN" | null;
}

/** Null if the server wants a key that `asker` does not have. */
export async function readViewer(asker: Client): Promise<Viewer | null> {
  try {
    return (await asker.request<{ viewer: Viewer }>("{ viewer { name role } }")).viewer;
  } catch (error) {
    if (isRefusal(error, "UNAUTHENTICATED")) return null;
    throw error;
  }
}

export const ViewerContext = createContext<Viewer>({ name: null, role: null });

/** Whether the viewer may start, answer and control executions. */
export function useMayOperate(): boolean {
  const { role } = useContext(ViewerContext);
  return role === "OPERATOR" || role === "ADMIN";
}
