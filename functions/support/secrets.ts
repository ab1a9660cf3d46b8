import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import * as z from 'zod';
import { StoreError } from '#schema';
import { BRISK } from './aws.ts';

const secretsSchema = z.record(z.string(), z.string());

/** The deployment's secrets by name. One that names none has no secret to read. */
export async function readSecrets(): Promise<Record<string, string>> {
  const SecretId = process.env.FANMILL_SECRETS_ID;
  if (!SecretId) return {};
  const client = new SecretsManagerClient(BRISK);
  try {
    const { SecretString = '' } = await client.send(new GetSecretValueCommand({ SecretId }));
    return secretsSchema.parse(JSON.parse(SecretString));
  } catch (error) {
    // Only the name, since a parser's message would quote a key. The state machine retries a `StoreError` patiently.
    throw new StoreError(
      `Could not read the secret ${SecretId} with secretsmanager:GetSecretValue: ${(error as Error).name}.`,
    );
  } finally {
    client.destroy();
  }
}
