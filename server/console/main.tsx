/// <reference types="vite/client" />
import "@fontsource-variable/inter/wght.css";
import "./ui/theme.css";
import "./ui/controls.css";
import "./ui/content.css";
import "./app/shell.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { App } from "./app/app.js";
import { guardDoubleClicks } from "./app/double-clicks.js";
import { rememberScrolling } from "./app/scroll-memory.js";
import { reads } from "./app/server.js";

guardDoubleClicks();
rememberScrolling();
createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={reads}>
      <App />
    </QueryClientProvider>
  </StrictMode>,
);
