// In an isolate, V8's own promises for these settle only when something else enters it. So compile in step.

export async function compile(bytes: BufferSource): Promise<WebAssembly.Module> {
  return new WebAssembly.Module(bytes);
}

export async function instantiate(source: BufferSource | WebAssembly.Module, imports?: WebAssembly.Imports) {
  if (source instanceof WebAssembly.Module) {
    // Imports are read, and the start function runs, only after the caller has its promise.
    await undefined;
    return new WebAssembly.Instance(source, imports);
  }
  const module = await compile(source);
  return { module, instance: new WebAssembly.Instance(module, imports) };
}

export async function compileStreaming(response: Response | Promise<Response>): Promise<WebAssembly.Module> {
  return compile(await (await response).arrayBuffer());
}

export async function instantiateStreaming(response: Response | Promise<Response>, imports?: WebAssembly.Imports) {
  return instantiate(await (await response).arrayBuffer(), imports);
}
