export default (_inputs, { resolvedArtifacts: { file } }) => ({ size: file.size, sha256: file.sha256 });
