// @ts-check
const vscode = require("vscode");

/** @param {vscode.ExtensionContext} context */
exports.activate = (context) => {
  const createDebugAdapterDescriptor = () =>
    new vscode.DebugAdapterExecutable(vscode.workspace.getConfiguration("pdbg").get("path", "pdbg"), ["dap"]);
  context.subscriptions.push(vscode.debug.registerDebugAdapterDescriptorFactory("pdbg", { createDebugAdapterDescriptor }));
};
