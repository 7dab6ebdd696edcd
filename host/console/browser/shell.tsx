import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { LocationProvider, Route, Router, useLocation } from "preact-iso/router";
import { news } from "./api.ts";
import { ArtifactList } from "./artifacts/list.tsx";
import { ArtifactPage } from "./artifacts/page.tsx";
import { EvaluationList } from "./evaluations/list.tsx";
import { EvaluationPage } from "./evaluations/page.tsx";
import { EventLog } from "./events.tsx";
import { Icon } from "./parts/icon.tsx";
import { Page } from "./parts/layout.tsx";
import { Empty } from "./parts/states.tsx";
import { InstallPage } from "./plugins/install.tsx";
import { PluginList } from "./plugins/list.tsx";
import { PluginPage } from "./plugins/page.tsx";
import { RunList } from "./runs/list.tsx";
import { RunPage } from "./runs/page.tsx";
import { TenantList } from "./tenants/list.tsx";
import { TenantLogs } from "./tenants/logs.tsx";
import { TenantPage } from "./tenants/page.tsx";
import { TryPage } from "./try/page.tsx";
import { Walls } from "./walls.tsx";

const SECTIONS = [
  { name: "Plugins", icon: "plugin", href: "/", holds: /^\/($|plugins|install)/ },
  { name: "Try", icon: "play", href: "/try", holds: /^\/try/ },
  { name: "Runs", icon: "chart", href: "/runs", holds: /^\/runs/ },
  { name: "Evaluations", icon: "podium", href: "/evaluations", holds: /^\/evaluations/ },
  { name: "Tenants", icon: "people", href: "/tenants", holds: /^\/tenant/ },
  { name: "Artifacts", icon: "file", href: "/artifacts", holds: /^\/artifacts/ },
  { name: "Events", icon: "list", href: "/events", holds: /^\/events/ },
  { name: "Walls", icon: "wall", href: "/walls", holds: /^\/walls/ },
] as const;

export function Shell() {
  return (
    <LocationProvider>
      <Frame />
    </LocationProvider>
  );
}

function Frame() {
  const { path } = useLocation();
  const main = useRef<HTMLElement>(null);
  const shownPath = useRef(path);
  const [isLocked, setLocked] = useState(false);
  useLayoutEffect(() => news.addEventListener("locked", () => setLocked(true)), []);
  // As after a real page load, the keyboard and a screen reader start at the new content.
  useLayoutEffect(() => {
    if (shownPath.current === path) return;
    shownPath.current = path;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path]);

  return (
    <div class="shell">
      <header class="side">
        <a class="skip" href="#content">
          Skip to the content
        </a>
        <a class="brand" href="/">
          <img src="/icon.svg" alt="" width="26" height="26" />
          Glovebox
        </a>
        <nav aria-label="Sections">
          {SECTIONS.map(({ name, icon, href, holds }) => (
            <a key={href} href={href} aria-current={holds.test(path) ? "page" : undefined}>
              <Icon name={icon} />
              {name}
            </a>
          ))}
        </nav>
        <ThemeSwitch />
      </header>
      <main id="content" ref={main} tabIndex={-1}>
        {isLocked ? <Locked /> : <Pages key={path} />}
      </main>
    </div>
  );
}

function Pages() {
  return (
    <Router>
      <Route path="/" component={PluginList} />
      <Route path="/install" component={InstallPage} />
      <Route path="/plugins/:id" component={PluginPage} />
      <Route path="/try" component={TryPage} />
      <Route path="/runs" component={RunList} />
      <Route path="/runs/:id" component={RunPage} />
      <Route path="/evaluations" component={EvaluationList} />
      <Route path="/evaluations/:id" component={EvaluationPage} />
      <Route path="/tenants" component={TenantList} />
      <Route path="/tenant" component={TenantPage} />
      <Route path="/tenant/logs" component={TenantLogs} />
      <Route path="/artifacts" component={ArtifactList} />
      <Route path="/artifacts/:id" component={ArtifactPage} />
      <Route path="/events" component={EventLog} />
      <Route path="/walls" component={Walls} />
      <Route default component={Missing} />
    </Router>
  );
}

function Locked() {
  return (
    <Page title="Locked">
      <Empty icon="lock" title="This browser does not have the console's token" command="glovebox console">
        Open the whole address that this command printed. It has a new token each time it starts.
      </Empty>
    </Page>
  );
}

function Missing() {
  return (
    <Page title="No such page">
      <Empty icon="alert" title="Nothing is at this address">
        Check it, or start again from <a href="/">the plugins</a>.
      </Empty>
    </Page>
  );
}

const KEY = "glovebox.theme";
const THEMES = ["system", "light", "dark"];

function ThemeSwitch() {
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
