import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const FUNCTIONS = ['plan', 'batch', 'reduce', 'api', 'upload', 'reap', 'sweep'] as const;
export type FunctionName = (typeof FUNCTIONS)[number];

/** The part of a deployment's settings that shapes its resources. */
export interface StackSettings {
  secrets: string[];
  seed_prefixes: string[];
  personas: string | null;
  bedrock_arns: string[];
  bedrock_subscribe: boolean;
  memory_mb: number;
  requests_per_second: number;
  log_retention: '1 week' | '2 weeks' | '1 month' | '3 months' | '6 months' | '1 year';
  upload_retention_days: number;
  alarm_emails: string[];
}

export interface Build {
  /** Holds a folder for each function. */
  folder: string;
  settings: StackSettings;
}

export function settingsFileOf(deployment: string): string {
  const own = `deployments/${deployment}.ts`;
  return process.env.FANMILL_SETTINGS ?? (existsSync(own) ? own : 'deployments/default.ts');
}

/**
 * Bundles the functions with a deployment's settings. It is a process of its own, so that it uses this project's esbuild
 * and not SST's, and so that no plugin is loaded into the deployment.
 */
export function buildFunctions(deployment: string, folder: string): Build {
  execFileSync(process.execPath, ['--import', 'tsx', 'infra/bundle.ts', settingsFileOf(deployment), folder], {
    stdio: 'pipe',
  });
  return { folder, settings: JSON.parse(readFileSync(join(folder, 'settings.json'), 'utf8')) as StackSettings };
}
