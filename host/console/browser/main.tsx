import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/controls.css";
import "./styles/parts.css";
import "./styles/data.css";
import { options, render } from "preact";
import { printable } from "../../../src/values/text.ts";
import { takeToken } from "./api.ts";
import { Shell } from "./shell.tsx";

// Preact writes every string as text. Even text can mislead, with marks that reorder it, so those are spelt out.
const spell = (child: unknown): unknown =>
  typeof child === "string" ? printable(child) : Array.isArray(child) ? child.map(spell) : child;
const before = options.vnode;
options.vnode = (node) => {
  if (typeof node.type === "string") Object.assign(node.props, { children: spell(node.props.children) });
  before?.(node);
};

// The address of a restarted console, pasted into an open tab, changes only the fragment.
addEventListener("hashchange", async () => (await takeToken()) && location.reload());
await takeToken();
render(<Shell />, document.body);
