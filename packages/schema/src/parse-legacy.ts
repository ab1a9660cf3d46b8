import { getOwn, isRow, type Row, setOwn, suggest } from '#base';
import type { Problem } from './errors.ts';

const THROTTLE_FIELDS: Record<string, string> = {
  reduce_factor: 'multiplicative_decrease_factor',
  additive_increase: 'additive_increase_step',
  success_window: 'successes_until_increase',
  cooldown_seconds: 'cooldown_seconds',
  rampup_seconds: 'startup_ramp_seconds',
};

/** Gives Data Designer's deprecated run settings their present names. */
export function renameDeprecated(runConfig: Row, problems: Problem[]): Row {
  const { progress_bar, throttle, ...renamed } = runConfig;
  if (progress_bar != null) renamed.display_tui ??= progress_bar;
  if (throttle == null) return renamed;
  const path = 'run_config.throttle';
  if (renamed.request_admission != null) {
    problems.push({ path, message: 'is the old name of request_admission; give only one of them' });
  } else {
    renamed.request_admission = isRow(throttle) ? admissionOf(throttle, path, problems) : throttle;
  }
  return renamed;
}

function admissionOf(throttle: Row, path: string, problems: Problem[]): Row {
  const admission: Row = {};
  for (const [key, value] of Object.entries(throttle)) {
    const name = getOwn(THROTTLE_FIELDS, key);
    if (name) setOwn(admission, name, value);
    // Data Designer gives `ceiling_overshoot` no effect either.
    else if (key !== 'ceiling_overshoot') {
      const message = `is not a known key.${suggest(key, Object.keys(THROTTLE_FIELDS))}`;
      problems.push({ path: `${path}.${key}`, message });
    }
  }
  return admission;
}
