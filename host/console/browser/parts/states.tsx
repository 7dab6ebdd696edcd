import type { ComponentChildren } from "preact";
import type { Problem } from "../api.ts";
import type { Loading } from "../hooks.ts";
import { Icon, type IconName } from "./icon.tsx";

export type Tone = "good" | "warn" | "bad" | "plain";

const ICONS = { good: "check", warn: "alert", bad: "alert", plain: "alert" } as const;

export function Notice({ tone, children }: { tone: Tone; children: ComponentChildren }) {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon name={ICONS[tone]} />
      <div>{children}</div>
    </div>
  );
}

export function Failure({ problem }: { problem?: Problem }) {
  if (!problem) return null;
  const { code, pluginCode, message, stack } = problem;
  return (
    <Notice tone="bad">
      {code && <strong>{pluginCode ? `${code} (${pluginCode})` : code}</strong>}
      <p class="lines">{message}</p>
      {code && stack && <pre>{stack}</pre>}
    </Notice>
  );
}

export function Waiting({ children = "Loading…" }: { children?: string }) {
  return (
    <p class="waiting" role="status">
      {children}
    </p>
  );
}

export function Loaded<Data>({ from, children }: { from: Loading<Data>; children(data: Data): ComponentChildren }) {
  return (
    <>
      <Failure problem={from.problem} />
      {from.data !== undefined ? children(from.data) : !from.problem && <Waiting />}
    </>
  );
}

interface EmptyProps {
  icon: IconName;
  title: string;
  /** What to do next. */
  children: ComponentChildren;
  command?: string;
  action?: ComponentChildren;
}

export function Empty({ icon, title, children, command, action }: EmptyProps) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      <p class="muted">{children}</p>
      {command && <code class="command">{command}</code>}
      {action}
    </div>
  );
}
