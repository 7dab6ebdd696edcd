import { expect, test } from "vitest";
import { toolResult } from "../../host/kernel/index.ts";
import { measureImage } from "../../host/tools/image-formats.ts";
import { open, plugin } from "../support/kernel.ts";

/** Written by Pillow, each 3 by 2 pixels: baseline and progressive JPEG, and lossy, lossless and extended WebP. */
const IMAGES = [
  ["image/png", "iVBORw0KGgoAAAANSUhEUgAAAAMAAAACCAIAAAASFvFNAAAAEElEQVR4nGP8zwAFTDAGAwATKQED8NgHhAAAAABJRU5ErkJggg=="],
  [
    "image/jpeg",
    "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAgGBgcGBQgHBwcJCQgKDBQNDAsLDBkSEw8UHRofHh0aHBwgJC4nICIsIxwcKDcpLDAxNDQ0Hyc5PTgyPC4zNDL/2wBDAQkJCQwLDBgNDRgyIRwhMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjL/wAARCAACAAMDASIAAhEBAxEB/8QAFQABAQAAAAAAAAAAAAAAAAAAAAb/xAAUEAEAAAAAAAAAAAAAAAAAAAAA/8QAFQEBAQAAAAAAAAAAAAAAAAAABgf/xAAUEQEAAAAAAAAAAAAAAAAAAAAA/9oADAMBAAIRAxEAPwCLAGVxf//Z",
  ],
  [
    "image/jpeg",
    "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAgGBgcGBQgHBwcJCQgKDBQNDAsLDBkSEw8UHRofHh0aHBwgJC4nICIsIxwcKDcpLDAxNDQ0Hyc5PTgyPC4zNDL/2wBDAQkJCQwLDBgNDRgyIRwhMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjL/wgARCAACAAMDASIAAhEBAxEB/8QAFQABAQAAAAAAAAAAAAAAAAAAAAX/xAAVAQEBAAAAAAAAAAAAAAAAAAAFBv/aAAwDAQACEAMQAAABigy4/8QAFBABAAAAAAAAAAAAAAAAAAAAAP/aAAgBAQABBQJ//8QAFBEBAAAAAAAAAAAAAAAAAAAAAP/aAAgBAwEBPwF//8QAFBEBAAAAAAAAAAAAAAAAAAAAAP/aAAgBAgEBPwF//8QAFBABAAAAAAAAAAAAAAAAAAAAAP/aAAgBAQAGPwJ//8QAFBABAAAAAAAAAAAAAAAAAAAAAP/aAAgBAQABPyF//9oADAMBAAIAAwAAABAH/8QAFBEBAAAAAAAAAAAAAAAAAAAAAP/aAAgBAwEBPxB//8QAFBEBAAAAAAAAAAAAAAAAAAAAAP/aAAgBAgEBPxB//8QAFBABAAAAAAAAAAAAAAAAAAAAAP/aAAgBAQABPxB//9k=",
  ],
  ["image/gif", "R0lGODlhAwACAIEAAP8AAAAAAAAAAAAAACH+Ang7ACwAAAAAAwACAAAIBgABCBwYEAA7"],
  ["image/webp", "UklGRjwAAABXRUJQVlA4IDAAAADQAQCdASoDAAIAAUAmJaACdLoB+AADsAD+8ut//NgVzXPv9//S4P0uD9Lg/9KQAAA="],
  ["image/webp", "UklGRhwAAABXRUJQVlA4TA8AAAAvAkAAAAcQ/Y/+ByKi/wEA"],
  [
    "image/webp",
    "UklGRl4AAABXRUJQVlA4WAoAAAAQAAAAAgAAAQAAQUxQSAcAAAAAZGRkZGRkAFZQOCAwAAAA0AEAnQEqAwACAAFAJiWgAnS6AfgAA7AA/vLrf/zYFc1z7/f/0uD9Lg/S4P/SkAAA",
  ],
];
const WIDEST = "iVBORw0KGgoAAAANSUhEUgAAH0AAAAABAQAAAAB7GKW3AAAAEUlEQVR4nGNgGAWjYBQMewAAA+kAAXXE0wUAAAAASUVORK5CYII=";
const TOO_WIDE = "iVBORw0KGgoAAAANSUhEUgAAH0EAAAABAQAAAACU2s6JAAAAEUlEQVR4nGNgGAWjYBQMfwAAA+oAAYPNSU8AAAAASUVORK5CYII=";
const TOO_TALL = "UklGRiQAAABXRUJQVlA4TBcAAAAvAADQBwcQ/Y/+BwAU6f9/iuh/6H+gAQA=";

test.each(IMAGES)("a whole %s is measured, and no part of it passes for an image", (mediaType, base64) => {
  const bytes = Buffer.from(base64, "base64");
  expect(measureImage(bytes)).toEqual({ mediaType, size: [3, 2] });
  expect([...bytes.keys()].filter((length) => measureImage(bytes.subarray(0, length)))).toEqual([]);
});

test("an image that is cut short or too many pixels across is listed by id only", async () => {
  const body = `const bytesOf = (text) => Uint8Array.from(atob(text), (each) => each.charCodeAt(0));
    return { artifacts: inputs.images.map((text, at) => ({ name: at + ".png", content: bytesOf(text) })) };`;
  const kernel = await open({ plugins: [plugin("acme.art", { art: { body, input_schema: { images: "array" } } })] });
  const result = await kernel.callTool("art", { images: [WIDEST.slice(0, -20), TOO_WIDE, WIDEST, TOO_TALL] });
  const [listed, ...shown] = toolResult(result, "anthropic").content;
  expect(JSON.parse(listed.text).artifacts).toHaveLength(4);
  expect(shown.map(({ source }) => source.data)).toEqual([WIDEST]);
});
