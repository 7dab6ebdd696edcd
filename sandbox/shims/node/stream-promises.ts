export default require<{ promises: object }>("./stream.ts").promises;
