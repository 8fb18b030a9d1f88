-- Whether each (version, hash) is on the chain. It writes, since WAIT covers only its connection's writes.
for i = 1, #ARGV, 2 do
  if hash_at(tonumber(ARGV[i])) ~= ARGV[i + 1] then return 0 end
end
return call('HINCRBY', META, 'confirmations', 1)
