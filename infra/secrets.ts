import type { Grant } from './grants.ts';

export interface SecretAccess {
  environment: Record<string, $util.Input<string>>;
  grants: $util.Input<Grant[]>;
}

/** Copies what `sst secret set` was given into one secret of Secrets Manager. Gives what a function needs to read it. */
export function createSecrets(names: string[]): SecretAccess {
  if (names.length === 0) return { environment: {}, grants: [] };
  // A deleted secret keeps its name for 30 days, which would bar deploying again after `sst remove`.
  const secret = new aws.secretsmanager.Secret('Secrets', { namePrefix: `${$app.name}-${$app.stage}-` });
  const version = new aws.secretsmanager.SecretVersion('SecretsVersion', {
    secretId: secret.arn,
    secretString: $jsonStringify(Object.fromEntries(names.map((name) => [name, new sst.Secret(name).value]))),
  });
  return {
    // Nothing reads the version. It changes the functions with the secret, so no warm instance keeps an old key.
    environment: { FANMILL_SECRETS_ID: secret.name, FANMILL_SECRETS_VERSION: version.versionId },
    grants: secret.arn.apply((arn) => [{ actions: ['secretsmanager:GetSecretValue'], resources: [arn] }]),
  };
}
