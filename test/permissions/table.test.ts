import { expect, test, vi } from "vitest";
import * as z from "zod";
import * as permissions from "../../host/authority/permissions.ts";
import { service } from "../../host/services/service.ts";
import { scopeOf } from "../../src/values/scope.ts";

function callWith(grants) {
  const manifest = { id: "acme.app", permissions: ["user_data_access", "file_read"], api: ["read"] };
  return {
    plugin: { authority: { manifest, grants, given: {}, markOn() {} } },
    scope: scopeOf({}),
    audit: { record: vi.fn() },
  };
}

const denied = expect.objectContaining({ code: "PERMISSION_DENIED" });

test("a handler that checks nothing is still never reached without a grant", async () => {
  const handle = vi.fn(() => ({}));
  const [, api] = service("api.call", z.object({ name: z.string() }), handle);
  await expect(api.serve(callWith([]), { name: "read" }, null)).rejects.toEqual(denied);
  expect(handle).not.toHaveBeenCalled();
  await api.serve(callWith([{ permission: "user_data_access" }]), { name: "read" }, null);
  expect(handle.mock.calls[0][0].permit.permission).toBe("user_data_access");
});

test("a name that is not in the table passes no check", () => {
  for (const name of ["api.other", "toString"]) expect(() => permissions.authorise(callWith([]), name, {})).toThrow();
});

test("the table's module hands out permits only through the check", () => {
  expect(Object.keys(permissions)).toEqual(["WITHOUT_EFFECT", "authorise"]);
});

test("a permit reads the grants again at each step, and never widens", () => {
  const grants = [{ permission: "file_read", targets: ["/granted"] }];
  const permit = permissions.authorise(callWith(grants), "files.open", { path: "/granted/a" });
  expect(permit.check()).toEqual(grants);
  expect(() => permit.also("files.open", { path: "/other/a" })).toThrow(denied);
  expect(() => permit.carriedBy(callWith([]))).toThrow(denied);
  expect(() => permit.narrowed(() => false)).toThrow(denied);
  grants[0].targets = ["/other"];
  for (const step of [() => permit.check(), () => permit.use(), () => permit.narrowed(() => true)]) {
    expect(step).toThrow(denied);
  }
});
