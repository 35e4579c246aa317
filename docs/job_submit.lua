-- Rejects jobs that ask for GPUs without a type, so that typed GPU limits hold.
-- Put it beside slurm.conf, set JobSubmitPlugins=lua, and restart slurmctld.

local FIELDS = { "tres_per_node", "tres_per_job", "tres_per_socket", "tres_per_task" }
local UNSET = 65534 -- Slurm's NO_VAL16

-- Releases write one request as gpu:2, gres:gpu:2, gres/gpu:2 or gres/gpu=2.
local function kind(request)
  local parts = {}
  for part in request:lower():gsub("^gres[:/]", ""):gmatch("[^:=]+") do
    parts[#parts + 1] = part
  end
  if parts[1] ~= "gpu" then
    return nil
  end
  local count = #parts > 1 and parts[#parts]:match("^[+]?(%d+)[kmgtp]?$")
  if count then
    table.remove(parts)
  end
  if count and tonumber(count) == 0 then
    return nil
  end
  return #parts > 1 and "typed" or "untyped"
end

local function check(job)
  local found = {}
  for _, field in ipairs(FIELDS) do
    for request in (job[field] or ""):gmatch("[^,]+") do
      found[kind(request) or "other"] = true
    end
  end
  -- --ntasks-per-gpu alone makes Slurm add GPUs of any type.
  local implied = (job.ntasks_per_tres or UNSET) < UNSET and not found.typed
  if found.untyped or implied then
    slurm.log_user("Name the GPU type, as in --gres=gpu:TYPE:2 or --gpus=TYPE:2. sinfo -o %%G lists the types.")
    return slurm.ERROR
  end
  return slurm.SUCCESS
end

function slurm_job_submit(job)
  return check(job)
end

function slurm_job_modify(job)
  return check(job)
end
