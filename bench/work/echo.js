export default (inputs) => inputs;
