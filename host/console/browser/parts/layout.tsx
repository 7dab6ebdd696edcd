import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { printable } from "../../../../src/values/text.ts";
import { Icon } from "./icon.tsx";

interface Titled {
  title: string;
  /** A line below the title. */
  about?: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

interface PageProps extends Titled {
  back?: [name: string, href: string];
  badges?: ComponentChildren;
}

export function Page({ title, about, actions, back, badges, children }: PageProps) {
  useEffect(() => {
    document.title = `${printable(title)} · Glovebox`;
  }, [title]);
  return (
    <>
      <div class="page-head">
        <div>
          {back && (
            <a class="back" href={back[1]}>
              <Icon name="back" />
              {back[0]}
            </a>
          )}
          <div class="row">
            <h1>{title}</h1>
            {badges}
          </div>
          {about && <p class="muted">{about}</p>}
        </div>
        {actions && <div class="row">{actions}</div>}
      </div>
      {children}
    </>
  );
}

export function Card({ title, about, actions, children }: Titled) {
  return (
    <section class="card">
      <div class="card-head">
        <div>
          <h2>{title}</h2>
          {about && <p class="muted">{about}</p>}
        </div>
        {actions && <div class="row">{actions}</div>}
      </div>
      {children}
    </section>
  );
}

/** Names and values. One with no value is left out. */
export function Facts({ of, look = "facts" }: { of: Record<string, ComponentChildren>; look?: "facts" | "figures" }) {
  const given = Object.entries(of).filter(([, value]) => value);
  return (
    <dl class={look}>
      {given.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Beside a page's main column. */
export function FactsCard({ of }: { of: Record<string, ComponentChildren> }) {
  return (
    <Card title="About">
      <div class="body">
        <Facts of={of} />
      </div>
    </Card>
  );
}

/** For content that may scroll, so that the keyboard can scroll it too. */
export function Scroller({
  label,
  look = "",
  children,
}: {
  label: string;
  look?: string;
  children: ComponentChildren;
}) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a scrolling region must take the focus
    <section class={`scroller ${look}`} aria-label={label} tabIndex={0}>
      {children}
    </section>
  );
}
