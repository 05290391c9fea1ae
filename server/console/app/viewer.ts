import { createContext, useContext } from "react";
import { client } from "./server.js";

export interface Viewer {
  readonly name: string | null;
  readonly role: "VIEWER" | "OPERATOR" | "ADMIN" | null;
}

export async function readViewer(): Promise<Viewer> {
  return (await client.request<{ viewer: Viewer }>("{ viewer { name role } }")).viewer;
}

export const ViewerContext = createContext<Viewer>({ name: null, role: null });

/** Whether the viewer may start, answer and control executions. */
export function useMayOperate(): boolean {
  const { role } = useContext(ViewerContext);
  return role === "OPERATOR" || role === "ADMIN";
}
