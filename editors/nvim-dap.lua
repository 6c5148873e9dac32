local dap = require("dap")
local function ask(prompt, completion)
  return function() return vim.fn.input({ prompt = prompt, completion = completion }) end
end

dap.adapters.pdbg = { type = "executable", command = "pdbg", args = { "dap" } }
for _, language in ipairs({ "c", "cpp", "fortran" }) do
  dap.configurations[language] = {
    { type = "pdbg", request = "launch", name = "Launch MPI ranks", program = ask("Program: ", "file"), ranks = ask("Ranks: ") },
    { type = "pdbg", request = "attach", name = "Attach to a Slurm job", job = ask("Job: ") },
  }
end
