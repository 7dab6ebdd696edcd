import { Blob, File } from "../web/blob.ts";
import { FormData } from "../web/form-data.ts";
import type { Bytes } from "./bytes.ts";

const withCrlf = (text: string) => text.replace(/\r\n?|\n/g, "\r\n");
const quoted = (text: string) => `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`;

export function encodeForm(form: FormData): Blob {
  const boundary = `----formdata-${host.native("random.uuid")}`;
  const parts = [...form].flatMap(([name, value]) => {
    const head = `--${boundary}\r\nContent-Disposition: form-data; name=${quoted(withCrlf(name))}`;
    if (typeof value === "string") return [`${head}\r\n\r\n${withCrlf(value)}\r\n`];
    const type = value.type || "application/octet-stream";
    return [`${head}; filename=${quoted(value.name)}\r\nContent-Type: ${type}\r\n\r\n`, value, "\r\n"];
  });
  return new Blob([...parts, `--${boundary}--\r\n`], { type: `multipart/form-data; boundary=${boundary}` });
}

export async function decodeForm(bytes: Bytes, contentType: string): Promise<FormData> {
  type Field = [name: string, value: string | { bytes: Bytes; name: string; type: string }];
  const form = new FormData();
  for (const [name, value] of (await host.nativeAsync("form.parse", bytes, contentType)) as Field[]) {
    form.append(name, typeof value === "string" ? value : new File([value.bytes], value.name, value));
  }
  return form;
}
