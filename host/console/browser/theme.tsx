import { useLayoutEffect, useState } from "preact/hooks";
import { news } from "./api.ts";
import { Icon } from "./parts/icon.tsx";

const KEY = "glovebox.theme";
const THEMES = ["system", "light", "dark"];

export function ThemeSwitch() {
  const [theme, setTheme] = useState(localStorage.getItem(KEY) ?? "system");
  useLayoutEffect(() => {
    localStorage.setItem(KEY, theme);
    document.documentElement.dataset.theme = theme;
    news.dispatchEvent(new Event("theme"));
  }, [theme]);
  const next = () => setTheme(THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length] as string);
  return (
    <button type="button" class="quiet theme" onClick={next}>
      <Icon name="theme" />
      Theme: {theme}
    </button>
  );
}
