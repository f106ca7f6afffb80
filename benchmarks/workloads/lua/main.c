/* Sorting with a comparison in Lua, string work, and errors caught by pcall. */
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>

static const char SCRIPT[] = "math.randomseed(1)\n"
                             "local sum = 0\n"
                             "local function check(n) if n % 10 == 0 then error('tenth') end end\n"
                             "for round = 1, 4 * scale do\n"
                             "  local items = {}\n"
                             "  for i = 1, 10000 do items[i] = math.random(1000000) end\n"
                             "  table.sort(items, function(a, b) return a < b end)\n"
                             "  for i, n in ipairs(items) do\n"
                             "    if pcall(check, i) then sum = sum + #tostring(n) end\n"
                             "  end\n"
                             "end\n"
                             "print(sum)\n";

int main(int argc, char **argv) {
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    lua_pushinteger(lua, argc > 1 ? atoi(argv[1]) : 10);
    lua_setglobal(lua, "scale");
    if (luaL_dostring(lua, SCRIPT)) {
        fprintf(stderr, "%s\n", lua_tostring(lua, -1));
        return 1;
    }
    lua_close(lua);
    return 0;
}
