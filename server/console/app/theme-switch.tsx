import { Monitor, Moon, Sun } from "lucide-react";
import { type ReactNode, useState } from "react";

const THEME_ITEM = "millrace.theme";
const THEMES = {
  system: { icon: Monitor, next: "light" },
  light: { icon: Sun, next: "dark" },
  dark: { icon: Moon, next: "system" },
} as const;
type Theme = keyof typeof THEMES;

function applyStoredTheme(): Theme {
  const stored = localStorage.getItem(THEME_ITEM);
  const theme = stored === "light" || stored === "dark" ? stored : "system";
  document.documentElement.dataset.theme = theme;
  return theme;
}

// Before the first paint, and on pages that have no switch.
applyStoredTheme();

export function ThemeSwitch(): ReactNode {
  const [theme, setTheme] = useState(applyStoredTheme);
  const { icon: Icon, next } = THEMES[theme];
  const label = `Theme: ${theme}. Switch to ${next}`;
  const change = (): void => {
    localStorage.setItem(THEME_ITEM, next);
    setTheme(applyStoredTheme());
  };
  return (
    <button type="button" className="button quiet square" aria-label={label} title={label} onClick={change}>
      <Icon />
    </button>
  );
}
