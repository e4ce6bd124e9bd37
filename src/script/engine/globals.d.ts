// Types for prelude.js: what it gives a script, and what QuickJS has beyond the standard.

interface Vocabulary {
  tools: Record<string, (args?: object) => Promise<unknown>>;
  request(name: string, args?: object): Promise<{ status: number; headers: Record<string, string>; body: unknown }>;
  pages(name: string, args?: object): AsyncGenerator<unknown>;
  kept(handle: string): Promise<unknown>;
  sleep(ms: number): Promise<void>;
  console: Record<"log" | "info" | "warn" | "error" | "debug", (...values: unknown[]) => void>;
}

declare class InternalError extends Error {}
declare const performance: { now(): number };
