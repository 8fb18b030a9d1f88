// Ordinary use of the server through types that openapi-typescript generates, with its default options.

import createClient from "openapi-fetch";
import type { components, paths } from "./api.js";

declare const process: { argv: string[] };
const client = createClient<paths>({ baseUrl: process.argv[2] });
const shop = { path: { name: "typed-shop" } }, backbone = { path: { name: "typed-backbone" } };

async function reply<T>(call: Promise<{ data?: T; error?: components["schemas"]["Problem"] }>): Promise<T> {
  const { data, error } = await call;
  if (data === undefined) throw new Error(error?.detail);
  return data;
}

await reply(client.PUT("/models/{name}", { params: shop, body: { kind: "list", k: 2, policy: { name: "c3ucb-auto", scale: 0.5 } } }));
const items = [{ id: "tea", features: { price: 19.9, tags: ["green"], stock: { berlin: true }, old: null } }, "mug", 7];
await reply(client.PUT("/models/{name}/items", { params: shop, body: { items } }));
await reply(client.PATCH("/models/{name}/items", { params: shop, body: { remove: [7] } }));
const list = await reply(client.POST("/recommend", { body: { model: "typed-shop", context: { country: "DE", age: 31 } } }));
const clicked = { model: "typed-shop", decision_id: list.decision_id, clicked: ["tea"], outcomes: { tea: 1 } };
const receipt = await reply(client.POST("/feedback", { body: clicked }));
const batch = await reply(client.POST("/recommend/batch", { body: { requests: [{ model: "typed-shop" }, { model: "absent" }] } }));

await reply(client.PUT("/models/{name}", { params: backbone, body: { kind: "route", policy: "thompson" } }));
const edges = [{ id: 1, source: "A", target: "B", features: [0.5, 1] }];
await reply(client.PUT("/models/{name}/graph", { params: backbone, body: { directed: false, edges } }));
const route = await reply(client.POST("/recommend", { body: { model: "typed-backbone", source: "B", destination: "A" } }));
await reply(client.POST("/feedback", { body: { model: "typed-backbone", decision_id: route.decision_id, delivered: true } }));

const info = await reply(client.GET("/models/{name}", { params: shop }));
const k: number = info.k;
const log = await client.GET("/models/{name}/log", { params: { ...shop, query: { limit: 10 } }, parseAs: "text" });
const cursor: keyof paths["/models/{name}/log"]["get"]["responses"][200]["headers"] & "c3bandit-cursor" = "c3bandit-cursor";

export const rules: components["schemas"]["Recommend"] = {
  model: "typed-shop",
  user: "u7",
  filter: { in_stock: true, category: ["tea"], price: { min: 5 }, brand: { not: ["acme"] } },
  pin: { mug: 0 },
};
// @ts-expect-error: the types still catch what is wrong
export const misspelt: components["schemas"]["Settings"] = { kind: "list", policy: "tompson" };

console.log(JSON.stringify({
  items: list.items?.map((each) => each.id).sort(),
  status: receipt.status,
  batch: batch.results.map((each) => ("code" in each ? each.code : each.recorded)),
  nodes: route.nodes,
  k,
  feedback: info.stats.feedback,
  hasCursor: log.response.headers.has(cursor),
}));
