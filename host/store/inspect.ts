import type { ArtifactRecord } from "../../src/values/artifact.ts";
import type { Who } from "../../src/values/scope.ts";
import { artifactNotFound } from "./artifacts.ts";
import type { Database } from "./database.ts";
import { type Filters, type Page, type PageQuery, readPage, searchPage } from "./paging.ts";

export interface InspectedArtifact extends ArtifactRecord, Who {
  createdAt: number;
}

export interface InspectOptions {
  /** Without it, private artifacts and the links to them are left out. */
  includePrivate?: boolean;
}

export interface ArtifactQuery extends PageQuery, InspectOptions {
  runId?: string;
  userId?: string;
  /** Only the children of this artifact. */
  parent?: string;
}

interface Row {
  seq: number;
  time: number;
  user_id: string;
  session_id: string;
  run_id: string;
  record: string;
  all_parents: string;
}

/** The operator's view, across scopes. Never hand it to code that answers a plugin or a scoped caller. */
export class Inspect {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  artifact(id: string, options: InspectOptions = {}): InspectedArtifact {
    const [found] = this.#page({ "id = ?": id ?? "" }, options).items;
    if (!found) throw artifactNotFound();
    return found;
  }

  artifacts(query: ArtifactQuery = {}): Page<InspectedArtifact> {
    return this.#page(filtersOf(query), query);
  }

  /** As `artifacts`, for a query that no one index answers. */
  search(query: ArtifactQuery): Promise<Page<InspectedArtifact>> {
    return searchPage(this.#db, "artifacts", visible(filtersOf(query), query), query, (row: Row) =>
      this.#item(row, query),
    );
  }

  /** What an attempt left for the operator alone, such as why the labels could not be read. */
  attemptDetail(attemptId: string): string | null {
    return (
      this.#db.get<{ detail: string | null }>("SELECT detail FROM attempts WHERE id = ?", attemptId)?.detail ?? null
    );
  }

  #page(filters: Filters, query: PageQuery & InspectOptions): Page<InspectedArtifact> {
    return readPage(this.#db, "artifacts", visible(filters, query), query, (row: Row) => this.#item(row, query));
  }

  #item(row: Row, { includePrivate = false }: InspectOptions): InspectedArtifact {
    const shown = (id: string) =>
      this.#db.get("SELECT 1 FROM artifacts WHERE id = ? AND (? OR visibility = 'research')", id, +includePrivate);
    return {
      ...(JSON.parse(row.record) as ArtifactRecord),
      parents: (JSON.parse(row.all_parents) as string[]).filter(shown),
      ...(row.user_id && { userId: row.user_id }),
      ...(row.session_id && { sessionId: row.session_id }),
      ...(row.run_id && { runId: row.run_id }),
      createdAt: row.time,
    };
  }
}

function filtersOf({ runId, userId, parent }: ArtifactQuery): Filters {
  return { "run_id = ?": runId, "user_id = ?": userId, "id IN (SELECT child FROM lineage WHERE parent = ?)": parent };
}

function visible(filters: Filters, { includePrivate }: InspectOptions): Filters {
  return { ...filters, "visibility = ?": includePrivate ? undefined : "research" };
}
