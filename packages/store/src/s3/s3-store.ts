import type { Clock } from '#base';
import { InvalidJobError, StoreError } from '#schema';
import { absent } from '../contract/faults.ts';
import { checkKey, checkPrefix } from '../contract/keys.ts';
import { segmentLog } from '../contract/segment-log.ts';
import type { Condition, Log, Store, StoredObject } from '../contract/store.ts';
import { isNoSuchKey, request, s3Fault, statusOf } from './client.ts';
import { type Address, download, upload, urlOf } from './transfer.ts';

const KEYS_PER_DELETE = 1_000;

/** Objects under an `s3://bucket/prefix` URL. Credentials, region and endpoint are found as the AWS SDK finds them. */
export class S3Store implements Store {
  readonly location: string;
  readonly #bucket: string;
  /** Empty, or ends in a slash. */
  readonly #prefix: string;

  constructor(url: string) {
    const [, bucket, path = ''] = /^s3:\/\/([\w.-]+)(?:\/(.*))?$/s.exec(url) ?? [];
    if (!bucket) throw new InvalidJobError({ path: url, message: 'An S3 location looks like s3://bucket/prefix.' });
    this.#bucket = bucket;
    this.#prefix = checkPrefix(path === '' || path.endsWith('/') ? path : `${path}/`, `s3://${bucket}`);
    this.location = `s3://${bucket}/${this.#prefix}`.slice(0, -1);
  }

  async get(key: string): Promise<{ body: Buffer; tag: string } | null> {
    const address = this.#address(key);
    const chunks: Uint8Array[] = [];
    let tag = '';
    try {
      for await (const piece of download(address, 0, Infinity)) {
        chunks.push(piece.chunk);
        tag = piece.tag;
      }
      return { body: Buffer.concat(chunks), tag };
    } catch (error) {
      if (isNoSuchKey(error)) return null;
      throw s3Fault('read', urlOf(address), error);
    }
  }

  async stat(key: string): Promise<{ size: number; tag: string } | null> {
    const address = this.#address(key);
    try {
      const reply = await request(this.#bucket, (client, sdk) => client.send(new sdk.HeadObjectCommand(address)));
      return { size: reply.ContentLength as number, tag: reply.ETag as string };
    } catch (error) {
      if (isNoSuchKey(error)) return null;
      throw s3Fault('read', urlOf(address), error);
    }
  }

  async *stream(key: string, start = 0, end = Infinity): AsyncIterable<Uint8Array> {
    const address = this.#address(key);
    try {
      if (start < end) for await (const { chunk } of download(address, start, end)) yield chunk;
      else if (!(await this.stat(key))) throw absent(urlOf(address));
    } catch (error) {
      throw isNoSuchKey(error) ? absent(urlOf(address)) : s3Fault('read', urlOf(address), error);
    }
  }

  async put(key: string, body: Uint8Array | string, condition?: Condition): Promise<boolean> {
    const input = {
      ...this.#address(key),
      ...headersOf(condition),
      Body: typeof body === 'string' ? Buffer.from(body) : body,
    };
    try {
      await request(this.#bucket, (client, sdk) => client.send(new sdk.PutObjectCommand(input)));
      return true;
    } catch (error) {
      if (isUnmet(error, condition)) return false;
      throw s3Fault('write', urlOf(input), error);
    }
  }

  async putStream(key: string, chunks: AsyncIterable<Uint8Array | string>): Promise<void> {
    await upload(this.#address(key), chunks);
  }

  async copy(from: string, to: string, condition?: Condition): Promise<boolean> {
    const source = this.#address(from);
    const CopySource = `${source.Bucket}/${source.Key.split('/').map(encodeURIComponent).join('/')}`;
    // Copying a source's annotations would need permissions of its own, and each is billed as a put.
    const input = {
      ...this.#address(to),
      ...headersOf(condition),
      CopySource,
      AnnotationDirective: 'EXCLUDE' as const,
    };
    try {
      await request(this.#bucket, (client, sdk) => client.send(new sdk.CopyObjectCommand(input)));
      return true;
    } catch (error) {
      // A 404 does not say which of the two is missing.
      if (isNoSuchKey(error) && !(await this.stat(from))) throw absent(urlOf(source));
      if (isUnmet(error, condition)) return false;
      throw s3Fault('write', urlOf(input), error);
    }
  }

  async *list(prefix: string, after = ''): AsyncIterable<StoredObject> {
    const Prefix = this.#prefix + checkPrefix(prefix, this.location);
    const query = { Bucket: this.#bucket, Prefix, StartAfter: after ? this.#prefix + after : undefined };
    let ContinuationToken: string | undefined;
    do {
      const input = { ...query, ContinuationToken };
      const page = await request(this.#bucket, (client, sdk) => client.send(new sdk.ListObjectsV2Command(input))).catch(
        (error: unknown) => {
          throw s3Fault('list', `${this.location}/${prefix}`, error);
        },
      );
      for (const { Key = '', Size = 0 } of page.Contents ?? []) {
        // The console makes an empty object for each "folder".
        if (!Key.endsWith('/')) yield { key: Key.slice(this.#prefix.length), size: Size };
      }
      ContinuationToken = page.NextContinuationToken;
    } while (ContinuationToken);
  }

  async remove(keys: readonly string[]): Promise<void> {
    const objects = keys.map((key) => ({ Key: this.#address(key).Key }));
    for (let first = 0; first < objects.length; first += KEYS_PER_DELETE) {
      const Delete = { Objects: objects.slice(first, first + KEYS_PER_DELETE), Quiet: true };
      const { Errors } = await request(this.#bucket, (client, sdk) =>
        client.send(new sdk.DeleteObjectsCommand({ Bucket: this.#bucket, Delete })),
      ).catch((error: unknown) => {
        throw s3Fault('remove files from', this.location, error);
      });
      const refused = Errors?.find(({ Code }) => Code !== 'NoSuchKey');
      if (refused) throw new StoreError(`Could not remove s3://${this.#bucket}/${refused.Key}: ${refused.Code}.`);
    }
  }

  openLog(key: string, clock: Clock): Log {
    return segmentLog(this, checkKey(key, this.location), clock);
  }

  child(prefix: string): Store {
    return new S3Store(urlOf(this.#address(prefix)));
  }

  #address(key: string): Address {
    return { Bucket: this.#bucket, Key: this.#prefix + checkKey(key, this.location) };
  }
}

function headersOf(condition: Condition | undefined): { IfMatch?: string; IfNoneMatch?: string } {
  if (!condition) return {};
  return condition.ifTag === null ? { IfNoneMatch: '*' } : { IfMatch: condition.ifTag };
}

/** `If-Match` on an absent key is a 404, not a 412. */
function isUnmet(error: unknown, condition: Condition | undefined): boolean {
  return condition !== undefined && (statusOf(error) === 412 || isNoSuchKey(error));
}
