import { isRow, type Row, type Value } from '#base';

/**
 * A plain job or a stage, not yet parsed, with a path or these rows as its seed. Of a seed that it had, the sampling,
 * the selection and the read options are kept. What has no config to put one in is returned as it is.
 */
export function withSeed(holder: Row, seed: string | readonly object[]): Row {
  const config = holder.config ?? (holder.reshape ? {} : null);
  return isRow(config) ? { ...holder, config: seededConfig(config, seed) } : holder;
}

function seededConfig(config: Row, seed: string | readonly object[]): Row {
  if (isRow(config.data_designer)) return { ...config, data_designer: seededConfig(config.data_designer, seed) };
  const given = isRow(config.seed_config) ? config.seed_config : {};
  const read_options = isRow(given.source) ? given.source.read_options : undefined;
  const source =
    typeof seed === 'string'
      ? { seed_type: 'local', path: seed, ...(read_options && { read_options }) }
      : { seed_type: 'df', df: seed as Value[] };
  return { ...config, seed_config: { ...given, source: source as Row } };
}
